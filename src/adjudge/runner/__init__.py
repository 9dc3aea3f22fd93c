"""Score many cases: `evaluate`, `assert_test`, and the scheduling behind them."""
