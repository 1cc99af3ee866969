# `bench site` starts from these settings, and adds its own pages and what they need of the theme.
site_name: "tmp.TNyqO5i7Ud benchmarks"
docs_dir: site
site_dir: public
theme:
  name: material
  font: false
