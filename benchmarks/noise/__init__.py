"""The dimension of noisy data, against the truth and against other libraries."""
