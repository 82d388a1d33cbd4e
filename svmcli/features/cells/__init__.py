"""From the cells of one column to values, with what is odd about them."""
