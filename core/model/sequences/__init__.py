"""Event sequences, after Wu and Ren, "Representative Points and Cluster Attributes Based
Incremental Sequence Clustering Algorithm" (RPCAISC). Equation numbers are that paper's."""
