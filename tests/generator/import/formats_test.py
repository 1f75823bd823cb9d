"""`ptxgen import` finds each weight's format and scales, or names what it leaves out."""

import struct
import unittest

from models import BF16, E4M3, ModelTest, blocks, floats, fp4, nibbles, np, save_file

HEAD = {"lm_head.weight": floats(16, 64)}


def words(*shape, dtype=np.int32):
    return np.zeros(shape, dtype)


def f32(*shape):
    return floats(*shape, dtype=np.float32)


def module(**parts):
    return HEAD | {f"a.{name}": tensor for name, tensor in parts.items()}


class UnservedTest(ModelTest):
    def test_each_format_is_named_and_its_companions_are_no_linears(self):
        """The first tensor holds the codes, of as many bytes as the one weight that is served."""
        u8, half = nibbles(32, 64, dtype=np.uint8), floats(32, 32, dtype=np.float16)
        packed = {"qweight": words(16, 32), "qzeros": words(2, 4), "scales": half}
        for name, parts, method in [
            ("GPTQ weights", packed | {"g_idx": words(128)}, None),
            ("AWQ or GPTQ", packed, None),
            ("packed integer", {"weight_packed": words(32, 16), "weight_scale": half}, "compressed-tensors"),
            ("ModelOpt's NVFP4", {"weight": u8, "weight_scale": half, "weight_scale_2": f32()}, None),
            ("int8", {"weight": nibbles(32, 64), "weight_scale": floats(32, 1)}, None),
            ("bitsandbytes' 8-bit", {"weight": nibbles(32, 64), "SCB": f32(32)}, None),
            ("bitsandbytes' 4-bit", {"weight": floats(1024, 1), "weight.absmax": f32(64)}, None),
            ("MLX", {"weight": words(2, 16, 16, dtype=np.uint32), "scales": half, "biases": half}, None),
            ('quant_method "novel"', {"lattice": words(4, 8, 32, dtype=np.int16), "signs": half}, "novel"),
            ("packed in U8", {"W_q": u8, "scale": half, "zero": half}, None),
            ("BF16 weights with", {"weight": floats(16, 64), "weight_scale": f32(1)}, None),
            ("a.weight_offset", {"weight": u8.view(E4M3), "weight_scale": f32(), "weight_offset": f32()}, None),
            ("F8_E4M3 weights with", {"weight": u8.view(E4M3), "weight_scale": words(1)}, None),
        ]:
            with self.subTest(name):
                config = {"text_config": {"quantization_config": {"quant_method": method}}}
                model = self.write_checkpoint(module(**parts), config)
                self.assertEqual(list(self.served(model, status=1)), ["lm_head.weight"])
                self.assert_left_out(f"a.{next(iter(parts))}", name)
                self.assertEqual(self.report.count('skipped "'), 1)
                self.assert_share(50)

    def test_statuses(self):
        tensors = module(qweight=words(16, 64), qzeros=words(1, 8))
        model = self.write_checkpoint(tensors)
        (model / "quantize_config.json").write_text('{"quant_method": "gptq", "bits": 8}')
        self.assertEqual(self.imported(model, status=1), self.imported(model, "--partial"))
        self.assert_left_out("a.qweight", 'GPTQ weights of other than 4 bits; the config has bits "8"')
        self.assert_share(33.3)
        del tensors["lm_head.weight"]
        self.assert_refused("AWQ or GPTQ", self.write_checkpoint(tensors), "--partial")

    def test_experts_are_left_out_together_and_in_one_line(self):
        tensors = HEAD | fp4("experts.0.w1", 32, 64) | fp4("experts.2.w1", 32, 64)
        tensors |= {"experts.1.w1.weight": nibbles(32, 32), "experts.1.w1.SCB": f32(32)}
        self.imported(self.write_checkpoint(tensors), status=1)
        self.assert_left_out("experts.0.w1.weight", 'its stack lacks "experts.1.w1.weight"')
        self.assertIn("and 1 more experts", self.report)
        self.assert_share(40)

    def test_an_unknown_gguf_type_costs_only_its_tensor(self):
        [model] = self.write_gguf({"a.weight": blocks("Q4_0", 48, 32), "b.weight": blocks("Q4_0", 16, 32)})
        entry, data = struct.Struct("<QQI"), model.read_bytes()
        model.write_bytes(data.replace(entry.pack(32, 48, 2), entry.pack(32, 48, 77)))
        self.assertEqual(list(self.served(model, status=1)), ["b.weight"])
        self.assert_left_out("a.weight", "type 77 is unknown")
        self.assert_share(25)

    def test_a_gguf_scale_is_not_passed_over(self):
        self.imported(*self.write_gguf({"a.weight": blocks("Q4_0", 8, 32), "a.scale": blocks("F32", 1)}))
        self.assertIn('note: no kernel applies the scale "a.scale"', self.report)


class ScalesTest(ModelTest):
    def model(self, n, k, scales, quantization=None, **others):
        tensors = module(weight=floats(n, k, dtype=E4M3), weight_scale=f32(*scales), **others)
        return self.write_checkpoint(tensors, {"quantization_config": quantization})

    def test_they_are_found_by_the_words_of_their_name(self):
        for own, of_x in [
            ("scale_weight", "scale_input"),
            ("weights_scaling_factor", "act_scale"),
            ("w_scale", "k_scale"),
        ]:
            tensors = module(weight=floats(8, 32, dtype=E4M3), **{own: floats(8), of_x: f32()})
            self.assert_has(self.served(self.write_checkpoint(tensors))["a.weight"], block=[1, 32], scale="bf16")

    def test_blocks_that_are_settled(self):
        mixed = {"a": {"weights": {"block_structure": "64x64"}}, "b": {"weights": {"strategy": "channel"}}}
        for n, k, scales, quantization, block in [
            (96, 96, (96, 1, 1), None, [1, 96]),
            (96, 96, (1, 96), None, [96, 1]),
            (96, 64, (1, 96), None, [1, 64]),
            (96, 64, (96, 2), None, [1, 32]),
            (256, 384, (2, 1, 3, 1), None, [128, 128]),
            (128, 256, (2, 2), None, [64, 128]),
            (100, 100, (2, 2), {"config_groups": mixed}, [64, 64]),
            (100, 100, (100, 1), {"config_groups": mixed}, [1, 100]),
            (8, 96, (8, 2), {"weights": {"strategy": "group", "group_size": 48}}, [1, 48]),
        ]:
            with self.subTest((n, k, scales)):
                self.assert_has(self.served(self.model(n, k, scales, quantization))["a.weight"], block=block)

    def test_a_count_that_merely_fits(self):
        for n, k, scales, quantization in [
            (256, 64, (2,), None),
            (300, 64, (3, 1), None),
            (384, 64, (3, 1), {"quant_method": "fp8"}),
            (90, 500, (3, 5), None),
        ]:
            with self.subTest((n, k, scales)):
                self.imported(self.model(n, k, scales, quantization), status=1)
                self.assert_left_out("a.weight", "nothing settles the block")

    def test_the_config_is_never_overruled(self):
        for scales in [(2, 2), (256, 1), ()]:
            model = self.model(256, 256, scales, {"weight_block_size": [64, 64]})
            self.assert_refused("config.json gives blocks of 64 x 64", model)

    def test_scales_that_may_lie_in_tiles(self):
        marker = {"comfy_quant": words(9, dtype=np.uint8)}
        self.assertIn("a.weight", self.served(self.model(128, 128, (), **marker)))
        in_header = self.model(128, 128, (128, 4))
        tensors = module(weight=floats(128, 128, dtype=E4M3), weight_scale=floats(128, 4, dtype=BF16))
        save_file(tensors, in_header / "model.safetensors", metadata={"_quantization_metadata": "{}"})
        in_config = self.model(128, 128, (128, 4), {"is_swizzled": True})
        for model in (self.model(128, 128, (128, 4), **marker), in_header, in_config):
            self.imported(model, status=1)
            self.assert_left_out("a.weight", "may lie in tiles")


if __name__ == "__main__":
    unittest.main()
