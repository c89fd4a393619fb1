"""Tables with named columns. `table`, `names`, `kinds` and `limits` load without pyarrow."""
