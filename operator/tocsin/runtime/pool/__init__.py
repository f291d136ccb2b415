"""What Sensors share when one process runs several, so that an idle one costs the bus nothing."""
