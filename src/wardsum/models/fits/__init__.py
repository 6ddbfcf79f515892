"""What every kind of model provides, and the forms in which a fit is reported."""
