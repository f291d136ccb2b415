"""The two ways to make one HTTP exchange: directly, and through a proxy."""
