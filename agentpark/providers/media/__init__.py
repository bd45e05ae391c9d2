"""Services that make images, video and 3D models. Each vendor is a `Job`; `jobs.carry_out` sees one through."""
