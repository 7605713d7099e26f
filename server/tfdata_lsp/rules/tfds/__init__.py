"""Rules about TensorFlow Datasets."""
