"""Categorical records, after Bai, Cheng, Liang and Shen, "An Optimization Model for Clustering
Categorical Data Streams with Drifting Concepts". Equation numbers are that paper's."""
