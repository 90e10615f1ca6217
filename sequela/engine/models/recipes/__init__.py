"""The five papers' methods, each as scikit-learn pipelines. `registry` lists them."""
