"""Language models that score a paper. The paper is data to them, and the rules apply after them."""
