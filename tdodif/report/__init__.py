"""What the report and the sweeps' tables are made of."""
