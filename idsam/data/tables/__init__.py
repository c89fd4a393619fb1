"""Tables with named columns. `table`, `names` and `limits` load without pyarrow."""
