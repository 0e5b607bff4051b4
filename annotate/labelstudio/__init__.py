"""Running an annotation campaign on Label Studio Community."""
