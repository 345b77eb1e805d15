"""The result of a comparison: several arms, such as styles or models, on the same questions."""
