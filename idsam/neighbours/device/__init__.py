"""The back end for GPUs and TPUs: the running top-k stays on the devices."""
