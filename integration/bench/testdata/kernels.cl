// The twins of kernels.cu. WIDTH and HEIGHT are the work-group's size. Loops around
// barriers are unrolled, which PoCL needs to be fast.

kernel void saxpy(int n, float a, global const float *restrict x, global float *restrict y) {
  int i = get_global_id(0);
  if (i < n) y[i] = a * x[i] + y[i];
}

kernel void reduce(int n, global const int *restrict in, global int *total) {
  local int s[WIDTH];
  int t = get_local_id(0), i = get_global_id(0);
  s[t] = i < n ? in[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int step = WIDTH / 2; step > 0; step >>= 1) {
    if (t < step) s[t] += s[t + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) atomic_add(total, s[0]);
}

#if WIDTH <= 32
kernel void matmul(int n, global const float *restrict a, global const float *restrict b, global float *restrict c) {
  local float ta[WIDTH][WIDTH], tb[WIDTH][WIDTH];
  int tx = get_local_id(0), ty = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int base = 0; base < n; base += WIDTH) {
    ta[ty][tx] = a[row * n + base + tx];
    tb[ty][tx] = b[(base + ty) * n + col];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int k = 0; k < WIDTH; k++) sum += ta[ty][k] * tb[k][tx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + col] = sum;
}
#endif

kernel void mandelbrot(int n, int limit, global int *restrict counts) {
#pragma OPENCL FP_CONTRACT OFF
  int px = get_global_id(0), py = get_global_id(1);
  if (px >= n || py >= n) return;
  float step = 3.0f / n, cx = px * step - 2.0f, cy = py * step - 1.5f;
  float x = 0, y = 0;
  int i = 0;
  for (; i < limit; i++) {
    float xx = x * x, yy = y * y;
    if (xx + yy > 4.0f) break;
    y = (x + x) * y + cy;
    x = xx - yy + cx;
  }
  counts[py * n + px] = i;
}

kernel void histogram_global(int n, global const uchar *restrict data, global uint *bins) {
  int i = get_global_id(0);
  if (i < n) atomic_inc(&bins[data[i]]);
}

kernel void histogram_shared(int n, global const uchar *restrict data, global uint *bins) {
  local uint mine[256];
  for (int i = get_local_id(0); i < 256; i += WIDTH) mine[i] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&mine[data[i]]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_local_id(0); i < 256; i += WIDTH) atomic_add(&bins[i], mine[i]);
}

#if WIDTH <= 64
kernel void transpose(int n, global const float *restrict in, global float *restrict out) {
  local float tile[WIDTH][WIDTH + 1];
  int tx = get_local_id(0), ty = get_local_id(1), bx = get_group_id(0) * WIDTH, by = get_group_id(1) * WIDTH;
#pragma unroll
  for (int j = 0; j < WIDTH; j += HEIGHT) tile[ty + j][tx] = in[(by + ty + j) * n + bx + tx];
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int j = 0; j < WIDTH; j += HEIGHT) out[(bx + ty + j) * n + by + tx] = tile[tx][ty + j];
}
#endif

kernel void stencil(int n, global const float *restrict in, global float *restrict out) {
  int x = get_global_id(0), y = get_global_id(1);
  if (x >= n || y >= n) return;
  int i = y * n + x;
  float v = in[i];
  if (x > 0 && x < n - 1 && y > 0 && y < n - 1) v = 0.5f * v + 0.125f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
  out[i] = v;
}

kernel void scan(int cols, global const int *restrict in, global int *restrict out) {
  local int s[WIDTH];
  int t = get_local_id(0), carry = 0;
  for (int base = 0; base < cols; base += WIDTH) {
    int i = get_group_id(0) * cols + base + t;
    s[t] = base + t < cols ? in[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int step = 1; step < WIDTH; step <<= 1) {
      int left = t >= step ? s[t - step] : 0;
      barrier(CLK_LOCAL_MEM_FENCE);
      s[t] += left;
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (base + t < cols) out[i] = carry + s[t];
    carry += s[WIDTH - 1];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

kernel void softmax(int cols, global const float *restrict in, global float *restrict out) {
  local float s[WIDTH];
  int t = get_local_id(0);
  in += get_group_id(0) * cols, out += get_group_id(0) * cols;
  float most = -INFINITY;
  for (int i = t; i < cols; i += WIDTH) most = fmax(most, in[i]);
  s[t] = most;
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int step = WIDTH / 2; step > 0; step >>= 1) {
    if (t < step) s[t] = fmax(s[t], s[t + step]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  most = s[0];
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0;
  for (int i = t; i < cols; i += WIDTH) sum += out[i] = exp(in[i] - most);
  s[t] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int step = WIDTH / 2; step > 0; step >>= 1) {
    if (t < step) s[t] += s[t + step];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  float scale = 1.0f / s[0];
  for (int i = t; i < cols; i += WIDTH) out[i] *= scale;
}

kernel void spmv(int rows, global const int *restrict starts, global const int *restrict columns,
                 global const float *restrict values, global const float *restrict x, global float *restrict y) {
  int row = get_global_id(0);
  if (row >= rows) return;
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i]];
  y[row] = sum;
}

// With a tile of float4, PoCL does not vectorise across work-items and is six times slower.
kernel void nbody(int n, float dt, global const float4 *restrict bodies, global float4 *restrict velocities) {
  local float tile[4][WIDTH];
  int t = get_local_id(0), i = get_global_id(0);
  float x = bodies[i].x, y = bodies[i].y, z = bodies[i].z, ax = 0, ay = 0, az = 0;
  for (int base = 0; base < n; base += WIDTH) {
    for (int k = 0; k < 4; k++) tile[k][t] = ((global const float *)bodies)[4 * (base + t) + k];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      float dx = tile[0][j] - x, dy = tile[1][j] - y, dz = tile[2][j] - z;
      float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
      float pull = tile[3][j] * inverse * inverse * inverse;
      ax += dx * pull, ay += dy * pull, az += dz * pull;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  velocities[i] += (float4)(dt * ax, dt * ay, dt * az, 0);
}
