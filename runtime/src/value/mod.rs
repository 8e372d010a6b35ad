//! Values on the host, as programs take and give them.
