"""HTTP as a client and as a server, TLS, logins and proxies."""
