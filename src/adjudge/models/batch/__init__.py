"""Judge calls through a provider's batch API: at half price, and within a day."""
