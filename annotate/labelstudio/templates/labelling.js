// Served into every page by `mieds serve-labelstudio`.
