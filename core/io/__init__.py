"""Files, as people really save them, to rows; and tables to files. Local or on Cloud Storage."""
