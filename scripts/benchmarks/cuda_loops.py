"""What a speed-minded researcher writes by hand for a GPU: `numba_loops.py` in CUDA.

Each run is a thread. It needs CuPy.
"""

import cupy as cp
import numpy as np

from scripts.benchmarks.workloads import Job, Workload, deterministic_tables

COMMON = r"""
typedef unsigned long long u64;
__device__ u64 mix(u64 x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ull; x = (x ^ (x >> 27)) * 0x94D049BB133111EBull;
  return x ^ (x >> 31);
}
__device__ float2 uniforms(u64& state) {
  u64 z = mix(state += 0x9E3779B97F4A7C15ull);
  return make_float2((z >> 40) * 0x1p-24f, (z & 0xFFFFFF) * 0x1p-24f);
}
template <int N> __device__ int epsilon_greedy(const float* row, float2 u) {
  float q[N], best = -1e30f; int ties = 0, seen = 0, action = 0;
  for (int a = 0; a < N; a++) best = fmaxf(best, q[a] = row[a]);
  for (int a = 0; a < N; a++) ties += q[a] == best;
  for (int a = 0; a < N - 1; a++) action += (seen += q[a] == best) <= (int)(u.y * ties);
  return u.x < EPSILON ? (int)(u.y * N) : action;
}
__device__ int apply_traces(float* w, float* z, int* live, int count, float step, float decay) {
  int kept = 0;
  for (int p = 0; p < count; p++) {
    int i = live[p]; float faded = z[i] * decay;
    w[i] += step * z[i]; z[i] = faded >= 1e-3f ? faded : 0; live[kept] = i; kept += faded >= 1e-3f;
  }
  return kept;
}
extern "C" __global__ void job(const int* following, const float* pays, const bool* ends,
                               const int* starts, float* memory, float* reward, float* episodes) {
  long long run = blockIdx.x * blockDim.x + threadIdx.x;
  if (run >= RUNS) return;
  u64 rng = mix(run + 1); float total = 0; int age = 0, ended = 0, count = 0;
  float *w = memory + run * 3 * (SIZE + 1), *z = w + SIZE + 1; int* live = (int*)(z + SIZE + 1);
  BODY
  reward[run] = total; episodes[run] = ended;
}
"""
BANDIT = r"""
  auto normal = [&] {
    float2 u = uniforms(rng); return sqrtf(-2 * logf(1 - u.x)) * cospif(2 * u.y);
  };
  float means[10], q[10] = {}, n[10] = {};
  for (int a = 0; a < 10; a++) means[a] = normal();
  for (int t = 0; t < STEPS; t++) {
    int a = epsilon_greedy<10>(q, uniforms(rng)); float r = means[a] + normal();
    q[a] += (r - q[a]) / ++n[a]; total += r;
  }
"""
CLIFF = r"""
  float q[SIZE] = {}; int s = starts[0];
  for (int t = 0; t < STEPS; t++) {
    int i = 4 * s + epsilon_greedy<4>(q + 4 * s, uniforms(rng)), j = 4 * (s = following[i]);
    float best = ends[i] ? 0 : fmaxf(fmaxf(q[j], q[j + 1]), fmaxf(q[j + 2], q[j + 3]));
    q[i] += ALPHA * (pays[i] + GAMMA * best - q[i]); total += pays[i];
    if (++age == LIMIT || ends[i]) s = starts[0], age = 0, ended++;
  }
"""
TAXI = r"""
  for (int t = 0, i = 0; t < STEPS; t++) {
    if (age == 0) {
      int s = starts[(int)(uniforms(rng).x * STARTS)];
      i = 6 * s + epsilon_greedy<6>(w + 6 * s, uniforms(rng));
    }
    int j = 6 * following[i] + epsilon_greedy<6>(w + 6 * following[i], uniforms(rng));
    float error = pays[i] + (ends[i] ? 0 : GAMMA * w[j]) - w[i];
    live[count] = i; count += z[i] == 0; z[i] = 1; total += pays[i];
    bool over = ++age == LIMIT || ends[i];
    count = apply_traces(w, z, live, count, ALPHA * error, over ? 0 : GAMMA * LAM); i = j;
    if (over) age = 0, ended++;
  }
"""
CAR = r"""
  const int N = TILINGS; int tiles[N], a; float x, v, q[3];
  auto choose = [&] {
    int px = (x + 1.2f) * (N * N / 1.7f), pv = (v + 0.07f) * (N * N / 0.14f);
    q[0] = q[1] = q[2] = 0;
    for (int k = 0; k < N; k++) {
      tiles[k] = 3 * (k * (N + 1) * (N + 1) + (px + k) / N * (N + 1) + (pv + 3 * k % N) / N);
      for (int b = 0; b < 3; b++) q[b] += w[tiles[k] + b];
    }
    a = epsilon_greedy<3>(q, uniforms(rng));
  };
  for (int t = 0; t < STEPS; t++) {
    if (age == 0) x = -0.6f + 0.2f * uniforms(rng).x, v = 0, choose();
    float value = 0;
    for (int k = 0; k < N; k++) {
      int j = tiles[k] + a; live[count] = j; count += z[j] == 0; value += w[j]; z[j] = 1;
    }
    v = fminf(fmaxf(v + 0.001f * (a - 1) - 0.0025f * cosf(3 * x), -0.07f), 0.07f);
    x = fminf(fmaxf(x + v, -1.2f), 0.5f); v = x <= -1.2f ? 0 : v;
    choose(); total -= 1;
    float next = x >= 0.5f ? 0 : a == 0 ? q[0] : a == 1 ? q[1] : q[2];
    bool over = ++age == LIMIT || x >= 0.5f;
    count = apply_traces(w, z, live, count, ALPHA / N * (next - 1 - value), over ? 0 : LAM);
    if (over) age = 0, ended++;
  }
"""


def make_job(name: str, work: Workload) -> Job:
    tables = deterministic_tables("Taxi-v4" if name == "taxi-trace" else "CliffWalking-v1")
    size = 3 * work.tilings * (work.tilings + 1) ** 2 or tables[0].size
    settings = work._asdict() | {"size": size, "starts": len(tables[3])}
    defines = "".join(
        f"#define {key.upper()} {value}{'f' * isinstance(value, float)}\n"
        for key, value in settings.items()
    )
    body = {"bandit": BANDIT, "cliff-q": CLIFF, "taxi-trace": TAXI}.get(name, CAR)
    kernel = cp.RawKernel(
        defines + COMMON.replace("BODY", body), "job", options=("--use_fast_math",)
    )
    tables = tuple(cp.asarray(np.ravel(table)) for table in tables)

    def job():
        memory = cp.zeros(work.runs * 3 * (size + 1) if work.lam else 1, cp.float32)
        outcome = cp.zeros(work.runs, cp.float32), cp.zeros(work.runs, cp.float32)
        kernel((-(-work.runs // 32),), (32,), (*tables, memory, *outcome))
        return tuple(map(cp.asnumpy, outcome))

    return job
