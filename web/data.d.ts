// What src/profiler/export puts into a page. Arrays named *_ns by cause follow the order of `causes`.

interface Finding {
  kind: string;
  title: string;
  evidence: string;
  advice: string;
  source: string | null;
  cost_ns: number;
  step_ns: number;
  predicted_step_ns: number | null;
  confidence: string;
  is_estimate: boolean;
  ranks: number[];
  rank_text: string;
}
interface StepColumn {
  first: number | null;
  last: number | null;
  path_ns: number[];
  idle_ns: number[];
}
interface PackedTimeline {
  rank: number;
  step: number | null;
  duration_ns: number;
  left_out: number;
  lanes: string[];
  bars: number[];
}
interface RooflineRow {
  op: string;
  shapes: string;
  dtype: string;
  calls: number;
  total_ns: number;
  flops: number;
  bytes: number;
  share: number | null;
  bound: string;
}
interface RankRow {
  rank: number;
  stage: number | null;
  step_ns: number;
  clock_offset_ns: number | null;
  wait_ns: number | null;
  transfer_ns: number | null;
  collectives: number;
  times_last: number;
}

interface RunReport {
  path: string;
  quoted_path: string;
  producer: string;
  command: string;
  device: string;
  rank_count: number;
  has_steps: boolean;
  step_count: number;
  rank_steps: number;
  warm_up: boolean;
  step_ns: number;
  utilisation: number | null;
  causes: { key: string; words: string }[];
  findings: Finding[];
  notes: string[];
  warnings: { code: string; is_loss: boolean; message: string }[];
  left_out: string[];
  path_ns: number[];
  idle_ns: number[];
  parts: { cause: number; name: string; op: string; ns: number }[];
  steps: StepColumn[];
  heat: {
    ranks: number[];
    step_us: (number | null)[];
    own_us: (number | null)[];
    wait_us: (number | null)[];
  };
  timelines: PackedTimeline[];
  names: string[];
  flame: { ns: number; path: number[] }[];
  flame_names: string[];
  kernel_ns: number;
  kernels: {
    name: string;
    whole_name: string;
    kind: string;
    calls: number;
    total_ns: number;
    min_ns: number | null;
    max_ns: number | null;
  }[];
  operators: { name: string; kind: string; total_ns: number }[];
  roofline: RooflineRow[];
  peaks: { float64: number; float32: number; float16: number; bytes_per_s: number };
  memory: {
    rank: number;
    device: string;
    has_totals: boolean;
    points: { ns: number; allocated: number; reserved: number | null }[];
    holders: { op: string; source: string; bytes: number; blocks: number | null }[];
  };
  collectives: {
    group: string;
    type: string;
    ranks: string;
    bytes: number | null;
    calls: number;
    transfer_ns: number;
    wait_ns: number | null;
    bus_gb_per_s: number | null;
    often_last: number | null;
  }[];
  links: {
    group: string;
    transport: string;
    source: number;
    target: number;
    has_ranks: boolean;
    bytes: number;
    gb_per_s: number;
  }[];
  ranks: RankRow[];
}

interface ComparedRun {
  path: string;
  producer: string;
  device: string;
  ranks: number;
  mean_step_ns: number;
  warm_up_steps: number;
  peak_bytes: number | null;
  steps_ns: number[];
}
interface TimeChange {
  name: string;
  cause: string;
  base_ns: number;
  new_ns: number;
  delta_ns: number;
}
interface Comparison {
  verdict: string;
  reason: string;
  step_ratio: number | null;
  notes: string[];
  causes: TimeChange[];
  categories: TimeChange[];
  memory: { name: string; base_bytes: number; new_bytes: number; delta_bytes: number }[];
  base: ComparedRun;
  new: ComparedRun;
}

type Child = Node | string | null | false;

interface Column<Row> {
  title: string;
  value: (row: Row) => string | number | null;
  /** Makes it a column of numbers. */
  format?: (value: number) => string;
  /** Stands in the cell in place of the value. */
  show?: (row: Row) => Child;
}
