"""The editor behind the page. This folder is the side that serves it; work/ is what runs in other processes."""
