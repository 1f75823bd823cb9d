"""Which tensors `ptxgen import` takes for linears, and which way round."""

import unittest

from models import ModelTest, blocks, floats, np, save_file

HEAD = {"lm_head.weight": floats(16, 64)}
MOE = {"hidden_size": 64, "intermediate_size": 40, "num_experts": 3, "num_experts_per_tok": 2}


def shaped(shapes, stem=""):
    return HEAD | {stem + name: floats(*shape) for name, shape in shapes.items()}


class LinearsTest(ModelTest):
    def test_linears_under_odd_names_and_axes(self):
        linears = {"conv_in.weight": (48, 32, 1, 1), "pointwise.weight": (48, 32, 1), "a.weight": (1, 1, 48, 32)}
        linears |= dict.fromkeys(["time_embed.0.weight", "y_embedder.weight", "embed_proj.weight"], (48, 32))
        linears |= {"attn.in_proj_weight": (48, 32), "conv_out.weight": (48, 32)}
        biases = {"time_embed.0.bias": (48,), "attn.in_proj_bias": (48,)}
        served = self.served(self.write_checkpoint(shaped(linears | biases)))
        for name in linears:
            self.assert_has(served[name], n=48, k=32, bias=name.replace("weight", "bias") in biases or None)
        self.assert_share(100)

    def test_what_is_no_linear_takes_one_line_and_no_share(self):
        shapes = {"conv.weight": (48, 32, 3, 3), "mixer.dw.weight": (48, 1, 4), "post.weight": (1, 48, 7)}
        shapes |= {"pos_emb.weight": (48, 32), "cls_token": (1, 1, 32), "q_norm.weight": (4, 32), "gain": (48, 1, 1)}
        shapes |= {"scale_shift_table": (6, 32), "embed_tokens.weight": (16, 64)}
        tensors = shaped(shapes) | {"attn.relative_position_index": np.zeros((9, 9), np.int32)}
        model = self.write_checkpoint(tensors, {"quantization_config": {"quant_method": "fp8"}})
        self.assertEqual(list(self.served(model)), ["lm_head.weight"])
        self.assertEqual([line[:18] for line in self.report.splitlines() if "skipped " in line], ["skipped 10 tensors"])
        self.assert_share(100)

    def test_only_the_text_embedding_gives_the_logits(self):
        tensors = {"embed_tokens.weight": floats(96, 32), "sound.embedding.weight": floats(8, 32)}
        self.assertEqual(list(self.served(self.write_checkpoint(tensors))), ["embed_tokens.weight"])

    def test_a_bare_parameter(self):
        self.imported(self.write_checkpoint(shaped({"text_projection": (32, 96)})))
        self.assert_left_out("text_projection", "a bare parameter")
        self.assert_share(25)

    def test_a_layer_of_transposed_matrices(self):
        by_bias = {"h.0.c_fc.weight": (64, 40), "h.0.c_fc.bias": (40,)}
        for shapes in (by_bias, {"h.0.mlp.up_proj.weight": (64, 40)}, {"h.0.mlp.down_proj.weight": (40, 64)}):
            tensors = shaped(shapes | {"h.0.attn.mix.weight": (64, 64), "projector.fc1.weight": (64, 24)})
            served = self.served(self.write_checkpoint(tensors, MOE), status=1)
            self.assertCountEqual(served, ["lm_head.weight", "projector.fc1.weight"])
            self.assert_left_out(next(iter(shapes)), "looks transposed")
            self.assert_left_out("h.0.attn.mix.weight", "may be transposed")

    def test_gguf_metadata_gives_the_true_shape(self):
        tensors = {"a.weight": blocks("Q4_K", 4, 256), "b.weight": blocks("Q4_K", 4, 256)}
        settings = {"comfy.gguf.orig_shape.a.weight": [2, 512], "comfy.gguf.orig_shape.b.weight": [32, 32]}
        self.assert_has(self.served(*self.write_gguf(tensors, settings), status=1)["a.weight"], n=2, k=512)
        self.assert_left_out("b.weight", "fill no whole blocks")
        model = self.write_gguf(tensors, {"comfy.gguf.orig_shape.a.weight": [3, 512]})
        self.assert_refused("cannot have the shape [3, 512]", *model)


class StacksTest(ModelTest):
    def test_upright_stacks(self):
        for up, down, width in [
            ("experts.gate_up_proj", "experts.down_proj", 40),
            ("experts.gate_up_proj", "experts.down_proj", 64),
            ("first.weight", "second.weight", 40),
            ("first.weight", "second.weight", 32),
        ]:
            with self.subTest((up, width)):
                tensors = shaped({up: (3, 2 * width, 64), down: (3, 64, width)}, "0.moe.")
                served = self.served(self.write_checkpoint(tensors, MOE | {"intermediate_size": width}))
                self.assert_has(served[f"0.moe.{up}"], experts=3, top_k=2, n=2 * width, k=64, input_per_expert=None)
                self.assert_has(served[f"0.moe.{down}"], experts=3, top_k=2, n=64, k=width, input_per_expert=True)

    def test_transposed_stacks(self):
        for up, down, width, config in [
            ("experts.gate_up_proj", "experts.down_proj", 64, MOE),
            ("experts.gate_up_proj.weight", "experts.down_proj.weight", 32, MOE),
            ("first.weight", "second.weight", 40, MOE),
            ("experts.fc1.weight", "experts.fc2.weight", 40, {}),
        ]:
            with self.subTest((up, width)):
                tensors = shaped({up: (3, 64, 2 * width), down: (3, width, 64)}, "0.moe.")
                self.imported(self.write_checkpoint(tensors, config), status=1)
                for name in (up, down):
                    self.assert_left_out(f"0.moe.{name}", "transposed")

    def test_single_experts_get_their_role_from_the_hidden_size(self):
        shapes = {"to": (40, 64), "from": (64, 40)}
        tensors = shaped({f"experts.expert_{e}.{name}.weight": shapes[name] for e in range(3) for name in shapes})
        served = self.served(self.write_checkpoint(tensors, MOE))
        self.assert_has(served["experts.expert_2.to.weight"], experts=3, input_per_expert=None)
        self.assert_has(served["experts.expert_2.from.weight"], experts=3, input_per_expert=True)
        self.imported(self.write_checkpoint(tensors), status=1)
        self.assert_left_out("experts.expert_0.to.weight", "lead up or down")

    def test_stacks_that_nothing_settles_count_against_the_share(self):
        for name, shape, words in [
            ("experts.up_proj", (3, 16, 64), "a bare stack"),
            ("experts.mlp.w1", (48, 64), "flattened"),
            ("experts.up_proj.weight", (48, 64), "flattened"),
        ]:
            self.imported(self.write_checkpoint(shaped({name: shape}), {"moe_k": 1}), status=1)
            self.assert_left_out(name, words)
            self.assert_share(25)


class CopiesTest(ModelTest):
    def folder_of(self, files):
        folder = self.write_checkpoint({})
        (folder / "model.safetensors").unlink()
        for file, names in files.items():
            save_file({f"{name}.weight": floats(8, 8) for name in names}, folder / f"{file}.safetensors")
        return folder

    def test_the_model_that_transformers_would_load_is_read(self):
        for own in ({"model": "ab"}, {"model-00001-of-00002": "a", "model-00002-of-00002": "b"}):
            self.assertCountEqual(self.served(self.folder_of(own | {"native": "xyz"})), ["a.weight", "b.weight"])
            self.assertIn('so "native.safetensors" was not read', self.report)

    def test_other_copies_are_refused(self):
        for second in ("xy", "ab"):
            self.assert_refused('"two.safetensors"', self.folder_of({"one": "ab", "two": second}))


if __name__ == "__main__":
    unittest.main()
