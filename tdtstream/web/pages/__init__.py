"""The pages of the desk, with a module for each page or group of forms."""
