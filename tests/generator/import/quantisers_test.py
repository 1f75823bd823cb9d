"""`ptxgen import` and `verify --model` on what each quantiser writes, and on what only looks like it."""

import struct
import unittest

from models import BF16, E4M3, RANDOM, ModelTest, blocks, floats, nibbles, np, powers

AWQ = {"quant_method": "awq", "bits": 4, "group_size": 64, "zero_point": True, "version": "GEMM"}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 64, "desc_act": False}
MODELOPT = {"quant_method": "modelopt", "quant_algo": "NVFP4"}


def compressed(bits=4, group=64, **more):
    weights = {"num_bits": bits, "strategy": "group" if group else "channel", "group_size": group, "symmetric": True}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": {"weights": weights | more}}}


def words(*shape):
    return RANDOM.integers(-(2**31), 2**31, shape, np.int32)


def f16(*shape):
    return floats(*shape, dtype=np.float16)


def f32(*shape):
    return floats(*shape, dtype=np.float32)


def awq(n, k, group=64):
    return {"qweight": words(k, n // 8), "scales": f16(k // group, n), "qzeros": words(k // group, n // 8)}


def gptq(n, k, group=64, bits=4):
    groups = -(-k // group)
    tensors = {"qweight": words(k * bits // 32, n), "scales": f16(groups, n), "qzeros": words(groups, n * bits // 32)}
    return tensors | {"g_idx": np.arange(k, dtype=np.int32) // group}


def int4(n, k, group=64, bits=4):
    tensors = {"weight_packed": words(n, k * bits // 32), "weight_scale": floats(n, k // group)}
    return tensors | {"weight_shape": np.array([n, k])}


def int4_with_zeros(n, k):
    return int4(n, k) | {"weight_zero_point": words(-(-n // 8), k // 64)}


def int8(n, k):
    return {"weight": nibbles(n, k), "weight_scale": f32(n, 1)}


def nvfp4(n, k, codes="weight", tensor_scale="weight_scale_2"):
    tensors = {codes: nibbles(n, k // 2, dtype=np.uint8), "weight_scale": floats(n, k // 16, dtype=E4M3)}
    return tensors | {tensor_scale: f32(), "input_scale": f32()}


def compressed_nvfp4(n, k):
    return nvfp4(n, k, "weight_packed", "weight_global_scale")


def mxfp4(n, k):
    return {"weight_packed": nibbles(n, k // 2, dtype=np.uint8), "weight_scale": powers(n, k // 32, dtype=np.uint8)}


def fp8(n, k):
    return {"weight": floats(n, k, dtype=E4M3), "weight_scale": f16(), "input_scale": f32()}


def under(stem, tensors):
    return {f"{stem}.{name}": tensor for name, tensor in tensors.items()}


def without(tensors, name):
    return {own: tensor for own, tensor in tensors.items() if own != name}


# A writer of [n, k] weights, with their codes and then their scales first; its config; and the keys that it leads to.
MAKERS = [
    (awq, AWQ, {"weight": "awq", "group": 64, "scale": "f16"}),
    (gptq, GPTQ, {"weight": "gptq", "group": 64, "zero_offset": 1}),
    (gptq, GPTQ | {"checkpoint_format": "gptq_v2"}, {"weight": "gptq", "zero_offset": 0}),
    (int4, compressed(), {"weight": "int4_planar", "group": 64, "scale": "bf16", "zeros": None}),
    (int4_with_zeros, compressed(symmetric=False), {"weight": "int4_planar", "zeros": True}),
    (int8, compressed(8, None), {"weight": "int8_planar", "scale": "f32"}),
    (nvfp4, MODELOPT, {"weight": "nvfp4_planar", "tensor_scale_divides": None}),
    (compressed_nvfp4, compressed(group=16), {"weight": "nvfp4_planar", "tensor_scale_divides": True}),
    (mxfp4, compressed(group=32), {"weight": "fp4_planar"}),
    (fp8, {"quant_method": "fp8"}, {"weight": "block_fp8", "scale": "f16"}),
]


class QuantiserTest(ModelTest):
    def model(self, tensors, quantization, **config):
        return self.write_checkpoint(tensors, config | {"quantization_config": quantization})

    def verify(self, model, status=0):
        return self.ptxgen("verify", self.spec, "--model", model, "--target", "sm_80", status=status)


class ServedTest(QuantiserTest):
    def test_a_stack_of_experts_is_served_and_each_is_read(self):
        for write, config, keys in MAKERS:
            with self.subTest(keys):
                codes, scales = list(write(8, 64))[:2]
                tensors = under("experts.0.w1", write(24, 128)) | under("experts.1.w1", write(24, 128))
                model = self.model(tensors, config)
                [kernel] = self.imported(model, "--max-m", 1, "--top-k", 2).values()
                self.assert_has(kernel, n=24, k=128, experts=2, **keys)
                self.assertEqual(kernel["tensors"], [f"experts.{expert}.w1.{codes}" for expert in range(2)])
                self.verify(model)

                spoilt = tensors[f"experts.1.w1.{scales}"]
                spoilt.reshape(-1)[-1:].view(np.uint8)[:] = 0xFF
                last = [size - 1 for size in spoilt.shape or (1, 1)]
                refusal = self.verify(self.model(tensors, config), status=2)
                self.assertIn(f'"experts.1.w1.{codes}": scales{last}', refusal)

    def test_ranks_are_cut_between_groups(self):
        for write, config, keys in MAKERS:
            with self.subTest(keys):
                model = self.model(under("up_proj", write(192, 64)) | under("down_proj", write(16, 192)), config)
                kernels = self.imported(model, "--max-m", 1, "--tp", 2).values()
                widths = [128, 64] if config.get("group_size") or keys["weight"] == "int4_planar" else [96]
                self.assertEqual([kernel["k"] for kernel in kernels if kernel["n"] == 16], widths)
                self.assertEqual([kernel["n"] for kernel in kernels if kernel["n"] != 16], widths)
                self.assertNotIn("random data", self.verify(model))

    def test_a_share_takes_the_corner_of_a_plane_that_lies_by_k(self):
        tensors = under("up_proj", awq(32, 128))
        self.imported(self.model(tensors, AWQ), "--max-m", 1, "--tp", 2)
        tensors["up_proj.scales"][0, 16] = np.inf
        self.verify(self.model(tensors, AWQ))
        tensors["up_proj.scales"][1, 15] = np.inf
        self.assertIn("scales[1, 15]", self.verify(self.model(tensors, AWQ), status=2))

    def test_ranks_split_no_word_of_zeros(self):
        model = self.model(under("lm_head", int4_with_zeros(20, 64)), compressed(symmetric=False))
        self.assertCountEqual(self.imported(model, "--tp", 2), ["int4_planar_16x64", "int4_planar_4x64"])

    def test_a_group_that_is_a_whole_row_follows_the_share(self):
        model = self.model(under("down_proj", gptq(8, 80, 80)), GPTQ | {"group_size": -1, "desc_act": True})
        for ranks in (1, 2):
            [kernel] = self.imported(model, "--max-m", 1, "--tp", ranks).values()
            self.assert_has(kernel, k=80 // ranks, group=80 // ranks)
            self.verify(model)

    def test_configs_of_the_first_releases(self):
        for file, config, tensors in [
            ("quantize_config.json", '{"bits": 4, "group_size": 64, "desc_act": false}', gptq(8, 128)),
            ("quant_config.json", '{"w_bit": 4, "q_group_size": 64, "version": "GEMM"}', awq(8, 128)),
            ("hf_quant_config.json", '{"quantization": {"quant_algo": "NVFP4"}}', nvfp4(8, 128)),
        ]:
            model = self.write_checkpoint(under("a", tensors))
            (model / file).write_text(config)
            self.assertEqual(len(self.imported(model)), 1)

    def test_it_is_g_idx_that_shows_the_order(self):
        self.imported(self.model(under("a", gptq(8, 8192)), GPTQ | {"desc_act": True}))

    def test_stacks_in_one_tensor(self):
        tensors = {name: np.stack([tensor] * 3) for name, tensor in awq(8, 128).items()}
        model = self.model(under("experts.up_proj", tensors), AWQ)
        self.assert_has(self.imported(model, "--max-m", 1, "--top-k", 2)["awq_8x128_experts"], experts=3)
        self.verify(model)


class LookAlikeTest(QuantiserTest):
    def test_each_is_left_out_with_its_reason(self):
        late_swap = np.arange(8192, dtype=np.int32) // 64
        late_swap[[5000, 8000]] = late_swap[[8000, 5000]]
        two_widths = GPTQ | {"dynamic": {"a": {"bits": 8, "group_size": 128}}}
        mixed = compressed() | {"other": {"num_bits": 8}}
        for tensors, config, reason in [
            (gptq(8, 8192) | {"g_idx": late_swap}, GPTQ, "groups are not in order"),
            (without(gptq(8, 128), "g_idx"), GPTQ | {"desc_act": True}, "may not be in order"),
            (int4(8, 128) | {"weight_g_idx": np.arange(128, dtype=np.int32) % 2}, compressed(), "are not in order"),
            (gptq(8, 128, bits=8), GPTQ | {"bits": 8}, "other than 4 bits"),
            (gptq(8, 128, bits=8), two_widths, '"a.qzeros" (I32 [2, 2]), which does not fit'),
            (gptq(8, 128), GPTQ | {"checkpoint_format": "marlin"}, "either gptq or gptq_v2"),
            (gptq(8, 128), GPTQ | {"checkpoint_format": "gptq", "format": "gptq_v2"}, "either gptq or gptq_v2"),
            (gptq(8, 128), {"quant_method": "auto-round"}, "unless a config gives quant_method"),
            (gptq(8, 192, 128), GPTQ | {"group_size": 128}, "in groups of 128"),
            (gptq(8, 128, 16), GPTQ | {"group_size": 16}, "in groups of 16"),
            (awq(8, 128), AWQ | {"version": "gemv"}, "other than gemm"),
            (awq(8, 128), AWQ | {"zero_point": False}, "no zero points"),
            (awq(8, 128), AWQ | {"group_size": 32}, '"a.scales" (F16 [2, 8]), which does not fit'),
            (awq(8, 128), without(AWQ, "group_size"), 'no "group_size"'),
            (int4(8, 128, bits=8), compressed(8), "other than 4 bits"),
            (int4(8, 128, bits=8), mixed, '"a.weight_shape" does not hold [8, 256]'),
            (without(int4(8, 128), "weight_shape"), mixed, "whose width neither"),
            (int4(8, 128), compressed(symmetric=False), "no weight_zero_point"),
            (int4(8, 128) | {"weight_zero_point": nibbles(8, 2)}, compressed(), "(I8 [8, 2]), which does not fit"),
            (int8(8, 128) | {"weight_zero_point": nibbles(8, 1)}, compressed(8, None), "a.weight_zero_point"),
            (int8(8, 128), {"quant_method": "quanto"}, "other than those of compressed-tensors"),
            (nvfp4(8, 128), None, "confirms the format"),
            (nvfp4(8, 128), MODELOPT | {"is_swizzled": True}, "may lie in tiles"),
            (nvfp4(8, 128) | {"pre_quant_scale": floats(128)}, MODELOPT, "a.pre_quant_scale"),
            (nvfp4(8, 128) | {"weight_scale_2": f32(2)}, MODELOPT, "(F32 [2]), which does not fit"),
            ({"W_q": nibbles(8, 64, dtype=np.uint8), "scale": powers(8, 4, dtype=np.uint8)}, None, "stored so"),
            (mxfp4(8, 128) | {"weight_scale": powers(8, 2, dtype=np.uint8)}, None, "which does not fit"),
        ]:
            with self.subTest(reason):
                self.imported(self.model(under("a", tensors) | {"lm_head.weight": floats(8, 8)}, config), status=1)
                self.assert_left_out(f"a.{next(iter(tensors))}", reason)

    def test_a_missing_plane_is_an_error(self):
        self.assert_refused('"a.qzeros" of "a.qweight"', self.model(under("a", without(awq(8, 64), "qzeros")), AWQ))
        self.assert_refused("the scale tensor of", self.model(under("a", without(awq(8, 64), "scales")), AWQ))

    def test_groups_that_one_matrix_does_not_keep_apart(self):
        self.assert_refused("does not keep apart", self.model(under("attn.wo_a", awq(16, 64)), AWQ, o_groups=2))


class GgufScaleTest(QuantiserTest):
    def test_nvfp4_has_one_for_a_stack_or_for_each_expert(self):
        name = "blk.0.ffn_up_exps"
        for count in (1, 3):
            scale = f32(count)
            tensors = {f"{name}.weight": blocks("NVFP4", 3, 8, 64), f"{name}.scale": ("F32", scale)}
            [model] = self.write_gguf(tensors, {"expert_used_count": 2})
            self.assert_has(self.imported(model, "--max-m", 1)["nvfp4_8x64_experts"], tensor_scale=True)
            self.assertEqual("a copy for each matrix" in self.report, count == 1)
            self.verify(model)
            scale[-1] = np.nan
            self.assertIn(f"matrix {count - 1}: tensor_scale", self.verify(*self.write_gguf(tensors), status=2))

    def test_e4m3_with_and_without_one(self):
        entry = struct.Struct("<QQI")
        for scale, weight in [({}, "fp8"), ({"a.scale": ("F32", f32(1))}, "block_fp8")]:
            [model] = self.write_gguf({"a.weight": blocks("I8", 8, 48)} | scale)
            model.write_bytes(model.read_bytes().replace(entry.pack(48, 8, 24), entry.pack(48, 8, 43)))
            self.assertEqual(list(self.imported(model, "--max-m", 1)), [f"{weight}_8x48"])
            self.verify(model)


class QuantizeKernelTest(QuantiserTest):
    def quantizers(self, model, *options):
        kernels = self.imported(model, "--max-m", 3, *options)
        return {name: kernel for name, kernel in kernels.items() if kernel["op"] == "quantize"}

    def test_one_for_each_k_with_the_most_rows_that_a_linear_takes(self):
        tensors = {"blk.0.attn_q.weight": blocks("Q4_1", 8, 64), "blk.0.attn_output.weight": blocks("Q8_0", 8, 32)}
        tensors |= {"blk.0.ffn_down_exps.weight": blocks("MXFP4", 4, 8, 64), "output.weight": blocks("F16", 8, 96)}
        [model] = self.write_gguf(tensors, {"expert_used_count": 2})
        self.assertEqual(self.quantizers(model), {})
        kernels = self.quantizers(model, "--input", "q8_1")
        self.assertEqual(list(kernels), ["quantize_q8_1_32", "quantize_q8_1_64"])
        self.assert_has(kernels["quantize_q8_1_32"], k=32, m={"max": 3}, input="f32", output="q8_1", tensors=None)
        self.assert_has(kernels["quantize_q8_1_64"], m={"max": 6})
        self.assertIn("6 passed", self.verify(model))

    def test_an_input_scale_leads_to_fp8_and_a_given_scale(self):
        by_row = {"weight": floats(8, 64, dtype=E4M3), "weight_scale": floats(8, 1, dtype=BF16), "input_scale": f32()}
        model = self.write_checkpoint(under("a", fp8(16, 64)) | under("b", by_row))
        kernels = self.quantizers(model, "--input", "e4m3")
        self.assert_has(kernels["quantize_e4m3_64_given"], scale="given", block=None)
        self.assert_has(kernels["quantize_e4m3_64_block64"], scale=None, block=64)
        self.assertIn('fp8_16x64 sm_80: "a.weight"', self.verify(model))
        self.assertEqual(list(self.imported(model, "--input", "e4m3"))[:2], ["fp8_16x64", "block_fp8_8x64"])
        self.assertEqual(list(self.imported(model)), ["block_fp8_16x64", "block_fp8_8x64"])


if __name__ == "__main__":
    unittest.main()
