"""A plan's first page, which reads like the results of a paper. `first_page` puts it together."""
