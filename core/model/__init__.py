"""The two methods, the judge, and `step`, which joins them. Nothing here touches a file or a clock."""
