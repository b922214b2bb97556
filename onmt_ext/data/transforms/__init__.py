"""The transforms, which `onmt_ext.data.preprocessing` knows by name."""
