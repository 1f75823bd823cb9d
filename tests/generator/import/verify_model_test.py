"""`ptxgen verify --model`. Kernel and reference read the same bytes, so it is a bad value, and the place that the refusal
gives it, that shows them to be the right ones."""

import json
import unittest

from models import E4M3, ModelTest, blocks, floats, fp8, nibbles, np, powers, small_gpt_oss, small_v4

LINEAR = {"name": "mine", "op": "linear", "weight": "q4_k", "m": 1, "n": 8, "k": 512, "input": "f32"}


class VerifyModelTest(ModelTest):
    def verify(self, model, status=0):
        return self.ptxgen("verify", self.spec, "--model", model, "--target", "sm_80", status=status)

    def write_spec(self, *kernels):
        self.spec.write_text(json.dumps({"kernels": kernels}))

    def test_every_layer_of_a_split_gguf_file_is_read(self):
        tensors = {f"blk.{i}.ffn_down.weight": blocks("Q4_K", 8, 512) for i in range(3)}
        model = self.write_gguf(tensors, split_max_tensors=2)[0]
        self.imported(model, "--max-m", 20)
        self.assertRegex(self.verify(model), r"ok   q4_k_8x512 sm_80: 3 layers of the model, (\d+) of \1 variants")

        tensors["blk.2.ffn_down.weight"][1][5, 3] = 0x7C
        self.write_gguf(tensors, split_max_tensors=2)
        for ranks in (1, 2):
            self.imported(model, "--max-m", 1, "--tp", ranks)
            self.assertIn('"blk.2.ffn_down.weight": dmin of block 0 in row 5', self.verify(model, status=2))

    def test_experts_gates_and_groups(self):
        tensors, config = small_v4(experts=3)
        model = self.write_checkpoint(tensors, config, shards=2)
        for ranks in (2, 1):
            self.imported(model, "--max-m", 2, "--tp", ranks)
            self.assertIn("6 passed, 0 failed", self.verify(model))
        for name, place, words in [
            ("layers.1.ffn.experts.2.w1.scale", (63, 3), '"layers.1.ffn.experts.2.w1.weight": scales[63, 3]'),
            ("layers.1.attn.wo_a.weight", (130, 7), '"layers.1.attn.wo_a.weight", matrix 1: w[2, 7]'),
        ]:
            spoilt = tensors[name].copy()
            spoilt.view(np.uint8)[place] = 0xFF
            self.assertIn(words, self.verify(self.write_checkpoint(tensors | {name: spoilt}, config), status=2))

    def test_scales_are_found_under_each_name_and_read_as_their_type(self):
        bytes_, codes = powers(2, 2, dtype=np.uint8), floats(130, 130, dtype=E4M3)
        planes = [(codes, scales) for scales in (powers(2, 2), bytes_, floats(2, 2, dtype=np.float32), floats(2, 2))]
        planes += [(nibbles(2, 32), scales) for scales in (powers(2, 2), bytes_)]
        for name in ("a.scale", "a.weight_scale_inv", "a.weight_scale"):
            for weight, scales in planes:
                with self.subTest(name=name, weight=weight.dtype, scales=scales.dtype):
                    spoilt = scales.copy()
                    spoilt.view(np.uint8)[1, -scales.itemsize :] = 0xFF
                    model = self.write_checkpoint({"a.weight": weight, name: spoilt})
                    self.imported(model, "--max-m", 1)
                    self.assertIn('"a.weight": scales[1, 1]', self.verify(model, status=2))

    def test_ranks_copy_scales_that_span_the_cut(self):
        shapes = {"q_proj": (192, 160), "o_proj": (160, 192), "up_proj": (300, 160), "down_proj": (160, 300)}
        config = {"num_attention_heads": 2}
        for per_row in (False, True):
            tensors = {}
            for name, (n, k) in shapes.items():
                tensors[f"{name}.weight"] = floats(n, k, dtype=E4M3)
                tensors[f"{name}.weight_scale"] = floats(*([n, 1] if per_row else []), dtype=np.float32)
            model = self.write_checkpoint(tensors, config)
            kernels = self.imported(model, "--max-m", 2, "--tp", 2).values()
            shares = [(kernel["n"], kernel["k"]) for kernel in kernels]
            self.assertCountEqual(shares, [(96, 160), (160, 96), (150, 160), (160, 150)])
            self.assertIn("4 passed, 0 failed", self.verify(model))
            tensors["down_proj.weight_scale"].flat[-1] = np.inf
            words = f'"down_proj.weight": scales[{159 if per_row else 0}, 0]'
            self.assertIn(words, self.verify(self.write_checkpoint(tensors, config), status=2))

    def test_stacks_with_a_bias(self):
        tensors, config = small_gpt_oss()
        model = self.write_checkpoint(tensors, config)
        self.imported(model, "--max-m", 2, "--input", "f32")
        self.assertIn("2 passed, 0 failed", self.verify(model))
        tensors["model.layers.0.mlp.experts.down_proj_scales"][2, 60, 1] = 0xFF
        self.assertIn("matrix 2: scales[60, 1]", self.verify(self.write_checkpoint(tensors, config), status=2))

    def test_a_spec_that_was_written_by_hand(self):
        tensors = {f"blk.0.ffn_{name}.weight": blocks("Q4_K", 8, 512) for name in ("gate", "up")}
        [model] = self.write_gguf(tensors | {"blk.0.attn_q.weight": blocks("Q4_K", 5, 256)})
        for keys, words in [
            ({}, "2 layers of the model"),
            ({"tensors": ["blk.*.ffn_up.*"]}, ': "blk.0.ffn_up.weight", '),
            ({"gate": "swiglu"}, '"blk.0.ffn_up.weight" with "blk.0.ffn_gate.weight"'),
            ({"n": {"max": 64}, "k": {"max": 1024}}, "3 layers of the model"),
        ]:
            with self.subTest(words):
                self.write_spec(LINEAR | keys, LINEAR | {"name": "other", "n": 9})
                report = self.verify(model)
                self.assertIn(words, report)
                self.assertIn("other sm_80: random data", report)

    def test_a_kernel_that_the_config_contradicts(self):
        tensors, config = small_v4(experts=3)
        model = self.write_checkpoint(tensors, config)
        kernels = self.imported(model, "--max-m", 1)
        up, down = kernels["fp4_planar_64x128_experts_swiglu"], kernels["fp4_planar_128x64_experts_down"]
        unnamed = {key: value for key, value in down.items() if key != "tensors"}
        for kernel, words in [
            (down | {"top_k": 1}, "its top_k is 1, and the model's is 2"),
            (unnamed | {"top_k": 3}, "its top_k is 3, and the model's is 2"),
            (down | {"input_per_expert": False}, "input_per_expert is for the experts' down projections"),
            (up | {"limit": 7}, 'its limit is 7, and the model\'s "swiglu_limit" is 10'),
        ]:
            with self.subTest(words):
                self.write_spec(kernel)
                self.assertIn(words, self.verify(model, status=2))
        self.write_spec(up)
        other = self.write_checkpoint(tensors, config | {"hidden_act": "gelu"})
        self.assertIn('its gate is swiglu, and the model\'s "hidden_act" is "gelu"', self.verify(other, status=2))

    def test_a_kernel_for_a_weight_that_import_leaves_out(self):
        model = self.write_checkpoint({"a.weight": floats(8, 512), "a.bias": floats(512)})
        self.write_spec(LINEAR | {"weight": "bf16", "tensors": ["a.weight"]})
        self.assertIn("which import leaves out (it looks transposed", self.verify(model, status=2))

    def test_the_wrong_model(self):
        model = self.write_checkpoint(fp8("a", 8, 512))
        for keys, words in [
            ({}, "none of its weights fits"),
            ({"tensors": ["b.weight"]}, 'the kernel mine serves "b.weight", which this model does not have'),
            ({"tensors": ["a.weight"]}, "which is block_fp8 [8, 512]"),
        ]:
            with self.subTest(words):
                self.write_spec(LINEAR | keys)
                self.assertIn(words, self.verify(model, status=2))


if __name__ == "__main__":
    unittest.main()
