"""The default criteria model: multi-task ridge regression with stacking."""
