"""The public API. Each function joins the parts below it into one job."""
