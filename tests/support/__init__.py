"""What tests share: made-up projects, real servers, stand-ins for outside services, and builders of test data."""
