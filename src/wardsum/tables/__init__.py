"""Reading users' data files, as people save them, into exact integers."""
