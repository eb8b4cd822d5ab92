"""Network doors to a store. They translate, and enforce nothing of their own."""
