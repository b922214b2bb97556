"""Every option of training, translating and serving, each written once as a typed field."""
