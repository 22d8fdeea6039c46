// The one argument is there because the host reads a result back.
kernel void empty(global int *unused) {}
