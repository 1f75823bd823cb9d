"""`ptxgen import` on sound models."""

import json
import unittest

from models import BF16, E4M3, ModelTest, blocks, floats, fp8, gguf, nibbles, np, small_gpt_oss, small_v4

LLAMA = {
    "token_embd.weight": blocks("Q4_K", 10, 512),
    "output.weight": blocks("Q6_K", 10, 512),
    "blk.10.attn_q.weight": blocks("Q4_K", 16, 512),
    "blk.2.attn_q.weight": blocks("Q4_K", 16, 512),
    "blk.2.attn_k.weight": blocks("Q4_K", 8, 512),
    "blk.2.attn_k.bias": blocks("F32", 8),
    "blk.2.attn_norm.weight": blocks("F32", 512),
    "blk.2.ffn_up.weight": blocks("Q5_0", 768, 32),
    "blk.2.ffn_down.weight": blocks("Q5_K", 32, 768),
}
HEADS = {"attention.head_count": 4, "attention.head_count_kv": 2}


class GgufTest(ModelTest):
    def test_equal_shapes_share_a_kernel_and_the_rest_is_listed(self):
        kernels = self.imported(*self.write_gguf(LLAMA))
        self.assertCountEqual(kernels, ["q4_k_16x512", "q4_k_8x512_bias", "q5_0_768x32", "q5_k_32x768", "q6_k_10x512"])
        expected = {"op": "linear", "weight": "q4_k", "n": 16, "k": 512, "m": {"max": 4096}, "input": "bf16"}
        expected |= {"name": "q4_k_16x512", "tensors": ["blk.2.attn_q.weight", "blk.10.attn_q.weight"]}
        self.assertEqual(kernels["q4_k_16x512"], expected)
        [line] = [line for line in self.report.splitlines() if line.startswith("skipped")]
        self.assertRegex(line, r'skipped 2 tensors that are no linears.* "token_embd.weight" \(Q4_K \[10, 512\]\)')
        self.assert_share(100)
        self.assertIn("5 kernels for 7 tensors, 2 skipped", self.report)

    def test_every_type_of_the_package_is_taken_or_listed(self):
        kinds = [kind.name for kind in gguf.GGMLQuantizationType if kind.name != "Q8_1"]  # No file holds that one.
        kernels = self.imported(*self.write_gguf({f"{kind}.weight": blocks(kind, 32, 256) for kind in kinds}), status=1)
        taken = set(kinds) - {"Q8_K", "I8", "I16", "I32", "I64", "F64"}
        self.assertCountEqual(kernels, [f"{kind.lower()}_32x256" for kind in taken])
        for kind in set(kinds) - taken:
            self.assertIn(f"({kind} [32, 256]): no kernel takes {kind} weights", self.report)

    def test_an_embedding_gives_the_logits_if_nothing_else_does(self):
        kernels = self.imported(*self.write_gguf({"token_embd.weight": blocks("Q8_0", 10, 32)}))
        self.assertEqual(kernels["q8_0_10x32"]["tensors"], ["token_embd.weight"])

    def test_experts(self):
        tensors = {f"blk.0.ffn_{name}_exps.weight": blocks("Q4_0", 5, 64, 32) for name in ("gate", "up", "down")}
        kernels = self.imported(*self.write_gguf(tensors, {"expert_used_count": 3}))
        self.assert_has(kernels["q4_0_64x32_experts"], experts=5, top_k=3, input_per_expert=None, gate=None)
        self.assert_has(kernels["q4_0_64x32_experts_down"], experts=5, top_k=3, input_per_expert=True)
        self.assert_refused("give their top_k with --top-k", *self.write_gguf(tensors))
        self.assert_has(self.imported(*self.write_gguf(tensors), "--top-k", 4)["q4_0_64x32_experts"], top_k=4)

    def test_stacks_that_lack_experts(self):
        tensors = {f"blk.0.ffn_{name}_exps.weight": blocks("Q4_0", 4, 32, 32) for name in ("up", "down")}
        self.imported(*self.write_gguf(tensors, {"expert_count": 4, "expert_used_count": 1}))
        self.assert_refused("only 4 experts, but the metadata gives 5", *self.write_gguf(tensors, {"expert_count": 5}))
        tensors["blk.0.ffn_down_exps.weight"] = blocks("Q4_0", 3, 32, 32)
        self.assert_refused('only 3 experts, but "blk.0.ffn_up_exps.weight" has 4', *self.write_gguf(tensors))

    def test_a_split_model_is_found_from_any_part(self):
        [whole] = self.write_gguf(LLAMA)
        expected = self.imported(whole)
        whole.unlink()
        parts = self.write_gguf(LLAMA, split_max_tensors=4, small_first_shard=True)
        self.assertEqual(len(parts), 4)
        for model in (parts[0], parts[2], self.folder):
            self.assertEqual(self.imported(model), expected)
        self.assert_refused("its header makes it part 3 of 4", parts[2].rename(whole))
        self.assert_refused("part 3 of 4 is missing", parts[0])

    def test_input_and_max_m(self):
        [model] = self.write_gguf({"a.weight": blocks("Q8_0", 8, 32), "b.weight": blocks("F16", 8, 32)})
        kernels = self.imported(model, "--input", "Q8_1", "--max-m", 7)
        self.assert_has(kernels["q8_0_8x32"], input="q8_1", m={"max": 7})
        self.assert_has(kernels["f16_8x32"], input="f16", m={"max": 7})
        self.assertIn("note: f16 weights take no q8_1 input", self.report)
        self.assert_refused("none of its weights takes e4m3", model, "--input", "e4m3")
        self.assert_refused("the valid values are f32", model, "--input", "i8")
        self.assert_refused("--max-m", model, "--max-m", 0)

    def test_ranks_are_cut_at_heads_and_blocks(self):
        [model] = self.write_gguf(LLAMA, HEADS)
        # The MLP's three blocks of 256 go two and one, in the up projection too.
        mlp = ["q5_0_512x32", "q5_0_256x32", "q5_k_32x512", "q5_k_32x256"]
        self.assertCountEqual(self.imported(model, "--tp", 2), ["q4_k_8x512", "q4_k_4x512_bias", "q6_k_5x512", *mlp])
        self.assert_refused("the model has 2 heads of keys and values", model, "--tp", 3)
        self.assert_refused("steps of 256, and 768 has only 3", model, "--tp", 4)

        # With more ranks than heads of keys, each has a copy of one.
        [model] = self.write_gguf({name: tensor for name, tensor in LLAMA.items() if "ffn" not in name}, HEADS)
        self.assertCountEqual(
            self.imported(model, "--tp", 4), ["q4_k_4x512", "q4_k_4x512_bias", "q6_k_3x512", "q6_k_2x512"]
        )

    def test_an_up_projection_that_holds_its_gate_is_cut_in_both_halves(self):
        tensors = {"blk.0.ffn_up.weight": blocks("Q8_0", 192, 32), "blk.0.ffn_down.weight": blocks("Q4_0", 32, 96)}
        kernels = self.imported(*self.write_gguf(tensors), "--tp", 2)
        self.assertCountEqual(kernels, ["q8_0_128x32", "q8_0_64x32", "q4_0_32x64", "q4_0_32x32"])
        self.assertNotIn("whole", self.report)

    def test_the_model_is_never_overwritten(self):
        [model] = self.write_gguf(LLAMA)
        self.assertIn("part of the model", self.ptxgen("import", model, "-o", model, status=2))


class SafetensorsTest(ModelTest):
    def test_deepseek_v4(self):
        kernels = self.imported(self.write_checkpoint(*small_v4()))
        self.assertEqual(len(kernels), 6)
        self.assert_has(kernels["block_fp8_256x128"], block=[128, 128], scale="ue8m0")
        self.assert_has(kernels["block_fp8_128x128_groups"], groups=2)
        self.assert_has(kernels["bf16_12x128"], bias=None)
        self.assert_has(kernels["bf16_40x128"], tensors=["head.weight"])
        up, down = kernels["fp4_planar_64x128_experts_swiglu"], kernels["fp4_planar_128x64_experts_down"]
        self.assert_has(up, experts=12, top_k=2, gate="swiglu", limit=10, input_per_expert=None)
        self.assert_has(down, experts=12, top_k=2, input_per_expert=True)
        self.assertEqual(down["tensors"], [f"layers.{i}.ffn.experts.{j}.w2.weight" for i in (0, 1) for j in range(12)])
        self.assertEqual(len(up["tensors"]), 48)

    def test_every_way_to_name_a_checkpoint(self):
        whole, sharded = (self.write_checkpoint(*small_v4(), shards) for shards in (1, 3))
        expected = self.imported(whole)
        index = sharded / "model.safetensors.index.json"
        for model in (whole / "model.safetensors", whole / "config.json", sharded, index):
            self.assertEqual(self.imported(model), expected)
        index.unlink()
        self.assertEqual(self.imported(sharded), expected)

    def test_missing_last_experts(self):
        tensors, _ = small_v4(experts=4)
        for key in ("n_routed_experts", "num_local_experts", "num_experts"):
            self.imported(self.write_checkpoint(tensors, {key: 4}), "--top-k", 1)
            self.assert_refused("only 4 experts, but config.json gives 5", self.write_checkpoint(tensors, {key: 5}))

        def without(start):
            return {name: tensor for name, tensor in tensors.items() if not name.startswith(start)}

        words = '"layers.1.ffn.experts.*.w2.weight" has only 3 experts, but "layers.1.ffn.experts.*.w1.weight" has 4'
        self.assert_refused(words, self.write_checkpoint(without("layers.1.ffn.experts.3.w2")))

        # Layers may differ if no config says otherwise, and draft layers even then.
        fewer = without("layers.1.ffn.experts.3.")
        self.imported(self.write_checkpoint(fewer), "--top-k", 1)
        drafting = {name.replace("layers.1", "mtp.0"): tensor for name, tensor in fewer.items()}
        self.imported(self.write_checkpoint(drafting, {"n_routed_experts": 4}), "--top-k", 1)

    def test_one_shard_is_said_to_be_a_part(self):
        model = self.write_checkpoint({f"experts.{i}.w1.weight": floats(2, 4) for i in range(2)}, shards=2)
        shard = model / "model-00001-of-00002.safetensors"
        self.imported(model, "--top-k", 1)
        self.assertNotIn("only part", self.report)
        self.imported(shard, "--top-k", 1)
        self.assertIn("note: this file is only part 1 of 2", self.report)
        (model / "config.json").write_text(json.dumps({"num_experts": 2}))
        self.assert_refused("config.json gives 2. By its name, this file is only part 1 of 2", shard)

    def test_what_only_a_config_can_say_is_noted_without_one(self):
        kernels = self.imported(self.write_checkpoint(small_v4()[0]), "--top-k", 3)
        self.assert_has(kernels["fp4_planar_64x128_experts"], top_k=3, gate=None)
        self.assertIn("wo_a is taken as one matrix", self.report)

    def test_blocks_and_types_of_scales(self):
        tensors = fp8("v4_1", 64, 96, block=32)
        for name, n, dtype in [("v3", 576, np.float32), ("qwen3", 130, BF16)]:
            tensors[f"{name}.weight"] = floats(n, 130, dtype=E4M3)
            tensors[f"{name}.weight_scale_inv"] = floats(-(-n // 128), 2, dtype=dtype)
        kernels = self.imported(self.write_checkpoint(tensors))
        self.assert_has(kernels["block_fp8_64x96"], block=[32, 32], scale="ue8m0")
        self.assert_has(kernels["block_fp8_576x130"], block=[128, 128], scale="f32")
        self.assert_has(kernels["block_fp8_130x130"], block=[128, 128], scale="bf16")

        # Blocks of 128 would give as many scales.
        model = self.write_checkpoint(fp8("a", 130, 130), {"quantization_config": {"weight_block_size": [96, 96]}})
        self.assert_has(self.imported(model)["block_fp8_130x130"], block=[96, 96])

    def test_gpt_oss_is_not_fused(self):
        model = self.write_checkpoint(*small_gpt_oss())
        kernels = self.imported(model)
        self.assert_has(kernels["fp4_planar_192x64_experts_bias"], experts=3, top_k=2, bias=True, gate=None)
        self.assert_has(kernels["fp4_planar_64x96_experts_down_bias"], input_per_expert=True)
        self.assertIn("0 skipped", self.report)
        shares = [(kernel["n"], kernel["k"]) for kernel in self.imported(model, "--tp", 2).values()]
        self.assertCountEqual(shares, [(128, 64), (64, 64), (64, 64), (64, 32)])

    def test_ranks_share_groups_and_keep_whole_routers(self):
        names = ["block_fp8_128x128", "block_fp8_128x128_groups", "bf16_12x128", "bf16_20x128"]
        names += ["fp4_planar_32x128_experts_swiglu", "fp4_planar_128x32_experts_down"]
        kernels = self.imported(self.write_checkpoint(*small_v4()), "--tp", 2)
        self.assertCountEqual(kernels, names)
        self.assert_has(kernels["block_fp8_128x128_groups"], groups=1)

    def test_layers_that_ranks_keep_whole_are_listed(self):
        tensors = {"h.0.W_pack.weight": floats(192, 64), "h.0.o_proj.weight": floats(64, 64)}
        model = self.write_checkpoint(tensors, {"num_attention_heads": 2})
        self.imported(model, "--tp", 2)
        listed = [line for line in self.report.splitlines() if line.startswith("whole")]
        self.assertEqual(listed, ['whole "h.0.W_pack.weight": bf16 [192, 64]'])
        self.imported(model)
        self.assertNotIn("whole", self.report)

    def test_tensors_that_are_missing_or_do_not_fit(self):
        tensors, config = small_v4()
        expert = "layers.1.ffn.experts.7.w2"
        for changes, words in [
            ({"layers.0.attn.wq_b.scale": None}, 'the scale tensor of "layers.0.attn.wq_b.weight"'),
            ({f"{expert}.scale": None}, f'is missing: expected "{expert}.scale"'),
            ({f"{expert}.scale": tensors[f"{expert}.scale"][:5]}, "do not fit the weight"),
            ({f"{expert}.weight": None}, 'expert 7 of "layers.1.ffn.experts.*.w2.weight" is missing'),
            ({f"{expert}.weight": floats(128, 64), f"{expert}.scale": None}, "cannot be stacked"),
            ({"head.bias": floats(41)}, 'the bias "head.bias"'),
        ]:
            with self.subTest(words):
                changed = {name: tensor for name, tensor in (tensors | changes).items() if tensor is not None}
                self.assert_refused(words, self.write_checkpoint(changed, config))
        self.assert_refused('"o_groups" is 3', self.write_checkpoint(tensors, {"o_groups": 3}))
        self.assert_refused("a token takes 13 experts", self.write_checkpoint(tensors, {"num_experts_per_tok": 13}))
        self.assert_refused("none of its 1 tensors is a weight", self.write_checkpoint({"norm.weight": floats(4)}))

    def test_refusals_name_the_likely_cause(self):
        gpt2 = {"h.0.attn.c_attn.weight": floats(64, 192), "h.0.attn.c_attn.bias": floats(192)}
        self.assert_refused("looks transposed", self.write_checkpoint(gpt2))
        self.assert_refused("(BF16 [64, 192])\n", self.write_checkpoint(gpt2 | {"h.0.attn.c_attn.bias": floats(7)}))
        self.assert_refused("I8 is read as packed FP4", self.write_checkpoint({"a.weight": nibbles(64, 64)}))


class NamesTest(ModelTest):
    NAMES = [
        '"], "op": "einsum", "x": ["',
        "*/ int injected; /* injected",
        "\n.entry injected() {}\r\n// \\",
        "\x1b[2J\x07\x00\x7f\u202e\u2028",
        "../../injected",
        "%s%n{}{0} $(injected) ??/",
        "gr\u00f6\u00dfe \U0001f600",
        "",
        "x" * 5000,
    ]

    def check_names_stay_text(self, model, ending=""):
        kernels = self.imported(model, "--max-m", 1)
        listed = [name for kernel in kernels.values() for name in kernel["tensors"]]
        self.assertCountEqual(listed, [name + ending for name in self.NAMES])
        self.ptxgen("explain", self.spec)
        self.ptxgen("verify", self.spec, "--model", model, "--device", "sim", "--target", "sm_80")
        self.ptxgen("generate", self.spec, "-o", self.folder / "named", "--emit", "c", "--target", "sm_80")
        listed = json.loads((self.folder / "named/spec/manifest.json").read_text("ascii"))["kernels"]
        self.assertEqual({kernel["name"]: kernel["tensors"] for kernel in listed}, {
            name: kernel.pop("tensors") for name, kernel in kernels.items()
        })  # fmt: skip

        # No code depends on them.
        self.spec.write_text(json.dumps({"kernels": list(kernels.values())}))
        self.ptxgen("generate", self.spec, "-o", self.folder / "plain", "--emit", "c", "--target", "sm_80")
        named, plain = (
            {file.name: file.read_bytes() for file in (self.folder / name).rglob("*.*") if file.suffix != ".json"}
            for name in ("named", "plain")
        )
        self.assertEqual(len(named), len(kernels) + 2)
        self.assertTrue(named == plain)

    def test_in_gguf(self):
        tensors = {name: blocks("Q4_K", 1 + i, 256) for i, name in enumerate(self.NAMES)}
        self.check_names_stay_text(*self.write_gguf(tensors | {f"{name}!": blocks("F32", 1) for name in self.NAMES}))

    def test_in_safetensors_and_their_index(self):
        tensors = {}
        for name in self.NAMES:
            tensors |= {f"{name}.weight": floats(8, 32, dtype=E4M3), f"{name}.scale": floats(1, 1, dtype=np.float32)}
        self.check_names_stay_text(self.write_checkpoint(tensors, shards=2), ".weight")

    def test_bytes_that_are_no_utf8(self):
        [model] = self.write_gguf({"a####": blocks("Q4_0", 1, 32)})
        model.write_bytes(model.read_bytes().replace(b"a####", b"a\xff\xed\xa0\x80"))
        self.assertEqual(self.imported(model)["q4_0_1x32"]["tensors"], [r"a\xff\xed\xa0\x80"])


if __name__ == "__main__":
    unittest.main()
