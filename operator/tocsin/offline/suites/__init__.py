"""Users' tests of their Sensors: NAME.test.yaml."""
