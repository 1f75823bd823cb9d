// The constants of the cost models: microseconds, and rates in bytes per microsecond. tests/bench/fit.cpp fits the
// linears' to rank schedules, so only their ratios are to be taken at face value.
#pragma once

namespace ptxgen::emitters {

struct SkinnyCosts {
  // The producers' path
  double launch;
  double memory_rate;
  double link_rate;  ///< From L2 to one multiprocessor.
  double memory_latency;
  double fill;  ///< To start a stage, besides its copies.
  double bulk_copy;
  double warp_copy;     ///< A piece for each lane.
  double x_link_share;  ///< What a byte of x costs the link, beside a byte of weights.
  // The consumers' path
  double start;
  double x_latency;
  double x_delay_per_byte_in_flight;
  double x_delay_per_producer;  ///< More producers keep the copies that are in flight nearer to their limit.
  double first_x_rate;          ///< For the first chunk, which every block asks for at the same moment.
  double q8_scatter;            ///< How much dearer Q8_1's bytes are for being loaded in small pieces.
  double decode;                ///< Of Q4_K, which decoders state their effort beside.
  double decode_integers;
  double multiply;      ///< For each column of MMAs and pass.
  double scale;         ///< For each accumulator that has scales of its own.
  double scale_halves;  ///< The same where each half of a segment has its own.
  double prepare;       ///< For each column of MMAs, besides its runs.
  double prepare_bf16_run;
  double prepare_f32_run;
  double prepare_q8_run;
  double stalls;           ///< The square of how many warps a scheduler needs to stay busy.
  double scheduler_share;  ///< How far the busiest scheduler's load counts as the average one's.
  // Both
  double reduce;
  double reduce_per_sum;
  double warp;
  double overlap_saving;  ///< If the next launch fits beside this one.
  double overlap_saving_per_x_row;
  double cluster_sum;
  double cluster_start;
  /// A factor on the time to stream, if the whole ring can fill while the previous launch still runs.
  double share_after_overlap;
  double first_issue_share;  ///< The fewer the stages, the less hides the start of the first copies.
};

/// A *unit* is 64 rows by 64 columns of weights.
struct WideCosts {
  double launch;
  double first_bytes_rate;  ///< For a block's first stages, which nothing hides.
  double memory_rate;
  double link_rate;         ///< From L2 to one multiprocessor.
  double cache_rate;        ///< From L2 to all of them.
  double memory_link_rate;  ///< From memory to one.
  double weight_latency;
  double stage_rate;  ///< At which one stage of weights lands, after that.
  double x_latency;
  double gather_latency;      ///< What lanes add to that.
  double queue;               ///< For a byte of weights in flight when a launch begins.
  double queue_before_parts;  ///< The same where the parts of the launch before it wait too.
  double reread;              ///< What a byte of weights costs when it is read again.
  double multiply;            ///< A unit times one row of x.
  double multiply_bytes;
  double unit;          ///< To start a unit's MMAs and wait for them.
  double decode;        ///< For each instruction that a pair of weights takes.
  double interference;  ///< How far instructions and MMAs fail to hide each other.
  double load_power;    ///< For a byte from L2, whose power the tensor cores lose.
  double gather;        ///< For a byte of x that lanes copy.
  double stage;         ///< For a consumer to take and free one.
  double own_multiply;  ///< How much of its own MMAs a warpgroup waits for.
  double stalls;        ///< How much longer a warpgroup's own instructions take than their issue.
  double promote;       ///< For a row of x, to scale a span's sums and add them.
  double promote_swapped;
  double span_latency;
  double task;
  double store_from_lanes;  ///< For a byte.
  double store_in_boxes;
  double store_pass;
  double store_part;  ///< For a byte of the sums of a part of the last wave.
  double part_sum;    ///< To add those up.
  double part_sum_rate;
  double routed_start;  ///< Nothing is copied until the ids have come.
  double listing;       ///< Of each expert's rows.
  double cluster;
  double cluster_sum;
  double extra_step;  ///< To prepare x.
  double extra_step_rate;
  double overlap_saving;               ///< If the next launch fits beside this one.
  double overlap_saving_before_parts;  ///< The same where the next is the one that adds up parts.
  double doubling;  ///< The share of its steps that a block takes beside another of its launch, if some multiprocessors
                    ///< idle.
  double doubling_in_fours;  ///< The same if clusters of four cannot all have their own.
  double restart;            ///< For each further wave of clusters.
  double lead;
  double lead_saving;           ///< Of the memory's time.
  double residents_after_step;  ///< What two blocks on a multiprocessor lose behind a preparing step, as a share of the
                                ///< work.
};

/// Of the wide skeleton with `mma.sync`. These are cycles, or *shares*: factors on the time that a card's rates give.
/// So they carry over to other cards.
struct PipelineCosts {
  // In microseconds
  double launch;
  double extra_step;       ///< Before or after the product.
  double overlapped_step;  ///< The same with dependent launch.
  double listing;          ///< Of each expert's rows.

  double extra_step_share;  ///< For the bytes of x that it reads and writes.
  double part_sum_share;
  double memory_share;
  double cache_share;
  // For a scheduler to issue
  double mma;
  double load;  ///< Of shared memory.
  double copy;
  double arithmetic;    ///< An instruction that decodes a weight or scales a sum.
  double decode_bytes;  ///< A fragment of Q4_K's codes, which decoders state their effort beside.

  double interference;  ///< How far instructions and MMAs fail to hide each other.
  double stalls;        ///< The same within a warp that is alone on its scheduler.
  double turn;          ///< For its barrier, and the first loads behind that.
  double weight_latency;
  double x_latency;
  double task;
  double store_from_lanes;  ///< For a byte.
  double store_in_boxes;
  double store_part;
};

/// What moving a run of neighbouring bytes costs beside a dense stream, in bytes. A sector has 32, and writing part of
/// one costs much more than reading it.
struct RunCosts {
  double read_under_line, read_of_lines;     ///< Added to a run.
  double write_of_sector, write_of_sectors;  ///< Likewise.
  double write_across_sectors;               ///< Likewise, if it does not cover whole ones.
  double least_read, least_write;            ///< What the shortest costs.
  /// If all blocks together move runs of this length, they take twice as long as a dense stream.
  double read_page, write_page;
};

struct TransposeCosts {
  double memory;                   ///< A factor on the time of its bytes.
  double read_share, write_share;  ///< Factors on what short runs add to that.
  double block_bytes;              ///< What could be moved while a block comes and goes.
  double burst_bytes;              ///< A tile of this size would take twice as long.
  double overhang;                 ///< What an empty byte of a tile costs, beside a full one.
  double access;                   ///< The cycles of a warp's load or store.
};

struct BrickCosts {
  double task, step, turn, copy;  ///< A warp's instructions for each. A turn is one of the loop within a step.
  double request;                 ///< The cycles for which a copy holds L1, for each line that it touches.
  double latency;                 ///< In cycles, from a block's first copy to its first product.
  double stalls, issue;           ///< The cycles of an instruction: for a warp that runs alone, and among many.
};

struct EinsumCosts {
  RunCosts runs;
  TransposeCosts transposes;
  BrickCosts bricks;

  // Of a tree's step, whatever its layouts turn out to be
  double step_bytes, step_loads;  ///< For each microsecond.
  double tiled_start, least_tiled;
  double tiled_share;  ///< Of the card's best rate.
  double crowding;  ///< A factor for a result that is too small to fill the card, and takes a split sum or small tiles.

  // Of a contraction, in cycles
  double shared_bytes;  ///< For each cycle.
  double ring_turn, missed_load, tile_barriers;
  double tensor_copy, tensor_row;
  double short_store;  ///< For each row under a line that a tensor store writes.
  double lane_copy, piece_request, short_request;
  double waits, lone_waits;  ///< Factors. Four warps alone have nobody to cover their waits.
  double fragment_loads;     ///< A factor on the bytes that feed `mma.sync`.
  double end_bytes;          ///< For each cycle, of the first stage and the last tile.

  // Of a loop nest
  double nest_products;  ///< For each cycle.
  double nest_load;
  double nest_cache;  ///< A factor on the time of its bytes from L2.
};

extern const SkinnyCosts kHopperSkinny;
extern const SkinnyCosts kHopperSkinnyByLanes;  ///< For code without bulk copies.
extern const WideCosts kHopperWide;
extern const PipelineCosts kHopperPipeline;
extern const EinsumCosts kHopperEinsum;

}  // namespace ptxgen::emitters
