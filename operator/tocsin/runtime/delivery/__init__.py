"""From a journalled firing to its end: order, retries, rate limits and failures."""
