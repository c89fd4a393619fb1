"""Tables with named columns. `table`, `names` and `kinds` load without pandas and pyarrow."""
