"""What `ptxgen import` takes from a model's config: top_k, the gate's formula, and the heads that ranks share."""

import json
import unittest

from models import ModelTest, blocks, floats

UP = "layers.1.moe.experts.0.w3.weight"


def experts(stem="layers.1.moe"):
    shapes = {"w1": (8, 16), "w2": (16, 8), "w3": (8, 16)}
    return {f"{stem}.experts.{e}.{name}.weight": floats(*shape) for e in range(4) for name, shape in shapes.items()}


class TopKTest(ModelTest):
    def test_it_is_known_by_the_words_of_its_key(self):
        for config in [
            {"moe_k": 3},
            {"num_selected_experts": 3, "top_k": 40, "moe_topk_group": 2, "num_shared_experts": 1},
            {"router_top_k": 3, "moe_active_ratio": 0.25, "index_topk": 2},
            {"moe_topk": [1, 3, 2]},
            {"ffn_config": {"moe_top_k": 3}},
            {"moe": {"top_k": 3}, "generation_config": {"top_k": 2}},
            {"num_experts_per_tok": 1, "llm_config": {"num_experts_per_tok": 3}, "vision_config": {"moe_k": 2}},
            {"tie_word_embeddings": False, "backbone_config": {"num_experts_per_tok": 3}},
        ]:
            with self.subTest(config):
                self.assert_has(self.served(self.write_checkpoint(experts(), config))[UP], top_k=3)

    def test_each_tower_has_its_own(self):
        config = {f"{name}_config": {"text_config": {"moe_k": k}} for name, k in [("reader", 2), ("writer", 3)]}
        served = self.served(self.write_checkpoint(experts("reader.0") | experts("writer.0"), config))
        self.assertEqual([served[f"{name}.0.experts.0.w1.weight"]["top_k"] for name in ("reader", "writer")], [2, 3])

    def test_it_is_never_guessed(self):
        for config, words in [({"top_k": 2}, "no config"), ({"moe_k": 2, "experts_per_token": 3}, "keys disagree")]:
            model = self.write_checkpoint(experts(), config)
            self.assert_refused(words, model)
            self.assert_has(self.served(model, "--top-k", 3)[UP], top_k=3)
        self.assert_has(self.served(self.write_checkpoint(experts(), {"moe_k": 2}), "--top-k", 1)[UP], top_k=1)
        self.assertIn("overrides the model's own top_k of 2", self.report)

    def test_precision_is_set_on_request(self):
        model = self.write_checkpoint(experts(), {"moe_k": 2})
        self.assertNotIn("precision", self.served(model)[UP])
        self.assert_has(self.served(model, "--precision", "Half")[UP], precision="half")
        self.assert_refused("exact, default, half, int8", model, "--precision", "double")

    def test_configs_as_python_and_editors_write_them(self):
        model = self.write_checkpoint(experts())
        text = json.dumps({"a": [float("inf"), -float("inf"), float("nan")], "b": 'I "NaN\\', "moe_k": 2})
        (model / "params.json").write_text(text)
        self.assert_has(self.served(model)[UP], top_k=2)
        (model / "config.json").write_text(text[:-1] + ',\r\n\t"moe_k": 3}\r\n', encoding="utf-8-sig")
        self.assert_has(self.served(model)[UP], top_k=3)


class GateTest(ModelTest):
    def test_it_is_fused_only_with_the_models_formula(self):
        for keys, limit in [
            ({}, 5),
            ({"hidden_act": "SiLU", "swiglu_alpha": 1.0, "vision_config": {"hidden_act": "gelu"}}, 5),
            ({"hidden_act": "gelu", "text_config": {"hidden_act": "silu"}}, 5),
            ({"hidden_activation": "gelu_pytorch_tanh"}, None),
            ({"hidden_act": "silu", "swiglu_alpha": 1.5}, None),
            ({"text_config": {"swiglu_beta": 1}}, None),
            ({"swiglu_limit_shared": 16}, None),
            ({"swiglu_limit": [5, 7]}, None),
        ]:
            with self.subTest(keys):
                served = self.served(self.write_checkpoint(experts(), {"moe_k": 2, "swiglu_limit": 5} | keys))
                self.assert_has(served[UP], gate=limit and "swiglu", limit=limit)


class FuseTest(ModelTest):
    CONFIG = {"hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}

    def layer(self, attention="self_attn"):
        shapes = {"q_proj": 32, "k_proj": 16, "v_proj": 16}
        tensors = {f"layers.0.{attention}.{name}.weight": floats(n, 32) for name, n in shapes.items()}
        tensors[f"layers.0.{attention}.k_proj.bias"] = floats(16)
        return tensors | {f"layers.0.mlp.{name}_proj.weight": floats(48, 32) for name in ("gate", "up")}

    def test_a_gate_needs_the_option_and_a_stated_formula(self):
        for keys, gate in [
            ({"hidden_act": "silu"}, "swiglu"),
            ({"hidden_activation": "gelu_pytorch_tanh"}, "geglu"),
            ({}, None),
            ({"hidden_act": "gelu"}, None),
            ({"hidden_act": "silu", "hidden_activation": "gelu_new"}, None),
            ({"hidden_act": "silu", "swiglu_limit": 7}, None),
            ({"hidden_act": "silu", "mlp_multipliers": [0.5, 0.25]}, None),
        ]:
            with self.subTest(keys):
                model = self.write_checkpoint(self.layer(), self.CONFIG | keys)
                self.assert_has(self.served(model, "--fuse")["layers.0.mlp.gate_proj.weight"], gate=gate)
                self.assert_has(self.served(model)["layers.0.mlp.gate_proj.weight"], gate=None)

    def test_queries_keys_and_values_share_a_kernel_if_they_share_x(self):
        model = self.write_checkpoint(self.layer(), self.CONFIG)
        parts = [{"weight": "bf16", "n": 16}, {"weight": "bf16", "n": 8, "bias": True}, {"weight": "bf16", "n": 8}]
        served = self.served(model, "--fuse", "--tp", 2, "--max-m", 2)
        self.assert_has(served["layers.0.self_attn.v_proj.weight"], op="linears", k=32, parts=parts)
        self.assertIn('q_proj.weight" with its keys', self.ptxgen("verify", self.spec, "--model", model))
        for tensors, config in [(self.layer("cross_attn"), self.CONFIG), (self.layer(), {"hidden_size": 32})]:
            kernels = self.imported(self.write_checkpoint(tensors, config), "--fuse").values()
            self.assertEqual({kernel["op"] for kernel in kernels}, {"linear"})

    def test_a_gguf_file_has_the_gate_of_its_architecture(self):
        kinds = {"attn_q": "Q4_K", "attn_k": "Q4_K", "attn_v": "Q6_K", "ffn_gate": "Q8_0", "ffn_up": "Q8_0"}
        tensors = {f"blk.0.{name}.weight": blocks(kind, 16, 256) for name, kind in kinds.items()}
        [model] = self.write_gguf(tensors, {"attention.head_count_kv": 1})
        kernels = self.imported(model, "--fuse", "--max-m", 1)
        self.assertEqual(list(kernels), ["qkv_q4_k_16_q4_k_16_q6_k_16x256", "q8_0_16x256_swiglu"])
        self.assertNotIn("random data", self.ptxgen("verify", self.spec, "--model", model))
        text = self.spec.read_text()
        for right, wrong, words in [
            ("attn_k", "attn_c", "attn_c.weight"),
            ('"swiglu"', '"geglu"', "model's is swiglu"),
        ]:
            self.spec.write_text(text.replace(right, wrong))
            self.assertIn(words, self.ptxgen("verify", self.spec, "--model", model, status=2))


class HeadsTest(ModelTest):
    def shares(self, rows, config, ranks):
        """From the rows of each weight to those of a rank, or None if it is listed as whole."""
        tensors = {f"{name}.weight": floats(n, 8) for name, n in rows.items()}
        served = self.served(self.write_checkpoint(tensors, config), "--tp", ranks)
        return [None if f'whole "{name}"' in self.report else served[name]["n"] for name in tensors]

    def test_a_count_holds_only_where_it_gives_the_rows(self):
        config = {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 16}
        rows = {"0.k_proj": 64, "1.k_proj": 48, "0.q_proj": 128, "1.q_proj": 384, "2.q_proj": 256}
        self.assertEqual(self.shares(rows, config, 4), [16, None, 32, None, 64])
        config |= {"num_global_key_value_heads": 1, "global_head_dim": 48}
        self.assertEqual(self.shares(rows, config, 4), [16, 48, 32, 96, 64])
        self.assertEqual(self.shares(rows, {}, 4), [None] * 5)

    def test_counts_that_fit_must_agree(self):
        config = {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 16}
        config |= {"swa_num_key_value_heads": 2, "swa_head_dim": 32}
        self.assertEqual(self.shares({"0.v_proj": 64}, config, 2), [32])
        self.assertEqual(self.shares({"0.v_proj": 64}, config, 4), [None])

    def test_towers_have_their_own_heads(self):
        rows = {"model.0.qkv_proj": 96, "vision_tower.0.attn.qkv": 60, "audio_tower.0.k_proj": 16}
        config = {"hidden_size": 64, "num_attention_heads": 8, "num_key_value_heads": 2}
        self.assertEqual(self.shares(rows, config, 4), [32, None, None])
        config |= {"vision_config": {"embed_dim": 20, "num_heads": 4}}
        self.assertEqual(self.shares(rows, config, 4), [32, 15, None])

    def test_latent_attention(self):
        config = {"hidden_size": 8, "num_attention_heads": 4}
        config |= {"qk_nope_head_dim": 16, "qk_rope_head_dim": 4, "v_head_dim": 12}
        self.assertEqual(self.shares({"0.q_b_proj": 80, "0.kv_b_proj": 112}, config, 2), [40, 56])

    def test_gguf_lists_heads_by_layer(self):
        tensors = {f"blk.{i}.attn_v.weight": blocks("Q8_0", 64, 32) for i in range(2)}
        settings = {"attention.head_count": 4, "attention.head_count_kv": [4, 1]}
        settings |= {"attention.key_length": 64, "attention.key_length_swa": 16}
        served = self.served(*self.write_gguf(tensors, settings), "--tp", 4)
        self.assertEqual([served[name]["n"] for name in tensors], [16, 64])

    def test_ranks_that_would_split_a_head(self):
        model = self.write_checkpoint({"q_proj.weight": floats(96, 8)}, {"n_head": 6, "head_dim": 16})
        self.assert_refused("the model has 6 attention heads", model, "--tp", 4)


if __name__ == "__main__":
    unittest.main()
