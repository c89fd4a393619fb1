"""What turns a description of neighbourhoods into a dimension, learnt from simulated shapes."""
