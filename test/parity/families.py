"""The ops of each family, by the package's names. A trailing * marks an op that also has an in-place form."""

_FAMILIES = {
    "factories": """
        empty empty_like empty_strided zeros zeros_like ones ones_like full full_like new_empty new_empty_strided
        new_zeros new_ones new_full scalar_tensor tensor arange range linspace logspace eye tril_indices
        triu_indices bartlett_window blackman_window hamming_window hann_window kaiser_window fft.fftfreq
        fft.rfftfreq from_blob from_file to clone contiguous copy_ fill_ zero_ pin_memory is_pinned resize_
        resize_as_ complex polar
    """,
    "queries": """
        numel is_complex is_floating_point is_signed is_nonzero is_same_size is_contiguous can_cast promote_types
        result_type item
    """,
    "pointwise": """
        abs* acos* acosh* add* addcdiv* addcmul* angle asin* asinh* atan* atan2* atanh* bitwise_and*
        bitwise_left_shift* bitwise_not* bitwise_or* bitwise_right_shift* bitwise_xor* ceil* clamp* clamp_max*
        clamp_min* conj_physical* copysign* cos* cosh* deg2rad* digamma* div* eq* erf* erfc* erfinv* exp* exp2*
        expm1* floor* floor_divide* fmax fmin fmod* frac* ge* gt* heaviside* hypot* i0* isclose isfinite isinf isnan
        ldexp* le* lerp* lgamma* log* log10* log1p* log2* logaddexp logical_and* logical_not* logical_or*
        logical_xor* logit* lt* masked_fill* maximum minimum mul* mvlgamma* nan_to_num* ne* neg* nextafter*
        polygamma* pow* rad2deg* reciprocal* remainder* round* rsqrt* rsub sgn* sigmoid* sign* signbit sin* sinc*
        sinh* sqrt* square* sub* tan* tanh* trunc* where xlogy* special.xlog1py special.ndtr special.ndtri
        special.erfcx special.entr
    """,
    "activations": """
        celu* elu* gelu glu hardshrink hardsigmoid hardswish hardtanh* leaky_relu* log_sigmoid mish prelu relu*
        relu6 selu* silu softplus softshrink threshold*
    """,
    "views": """
        alias as_strided* broadcast_tensors broadcast_to chunk conj detach* diagonal expand expand_as flatten imag
        movedim narrow _neg_view permute real reshape resolve_conj resolve_neg select slice split split_with_sizes
        squeeze* t* tensor_split transpose* unbind unflatten unfold unsqueeze* view view_as_complex view_as_real
        view_dtype
    """,
    "view_inverses": "as_strided_scatter diagonal_scatter select_scatter slice_scatter view_inverse",
    "indexing": """
        gather index index_add* index_copy* index_fill* index_put* index_select masked_scatter* masked_select nonzero
        put* scatter* scatter_add* scatter_reduce* take take_along_dim one_hot
    """,
    "shape": """
        cartesian_prod cat combinations constant_pad_nd diag diag_embed diagflat flip hstack meshgrid pad repeat
        repeat_interleave roll rot90 stack tile tril* triu* vstack
    """,
    "names": "names rename refine_names align_to align_as align_tensors",
    "reductions": """
        all allclose amax amin aminmax any argmax argmin count_nonzero dist dot equal frobenius_norm linalg.vector_norm
        logsumexp max mean min nanmean nansum norm norm_except_dim prod renorm* std std_mean sum trace trapz var
        var_mean vdot softmax log_softmax
    """,
    "scans": "cummax cummin cumprod* cumsum* diff logcumsumexp",
    "sorting": """
        argsort bincount bucketize histc kthvalue median mode nanmedian quantile searchsorted sort topk unique
        unique_consecutive isin
    """,
    "random": """
        manual_seed Generator rand rand_like randn randn_like randint randint_like randperm normal* uniform_ normal_
        random_ exponential_ bernoulli* multinomial poisson _standard_gamma _standard_gamma_grad _sample_dirichlet
        _dirichlet_grad AliasSampler SobolEngine
    """,
    "matmul": """
        addbmm* addmm* addmv* addr* baddbmm* bilinear bmm cdist chain_matmul cosine_similarity cross einsum kron linear
        matmul matrix_power mm mv outer pairwise_distance pdist tensordot
    """,
    "linalg": """
        cholesky_inverse cholesky_solve geqrf linalg.cholesky linalg.det linalg.eig linalg.eigh linalg.inv linalg.lstsq
        linalg.lu_factor linalg.lu_solve linalg.matrix_exp linalg.matrix_norm linalg.matrix_rank linalg.pinv linalg.qr
        linalg.slogdet linalg.solve linalg.solve_triangular linalg.svd linalg.svdvals logdet nuclear_norm orgqr ormqr
    """,
    "fft": """
        fft.fft fft.ifft fft.rfft fft.irfft fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn
        fft.irfftn fft.fftshift fft.ifftshift stft istft
    """,
    "convolution": """
        convolution conv1d conv2d conv3d conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d
        convolution_backward
    """,
    "pooling": """
        adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d
        adaptive_max_pool3d avg_pool1d avg_pool2d avg_pool3d fractional_max_pool2d fractional_max_pool3d max_pool1d
        max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices max_unpool2d
        max_unpool3d
    """,
    "resampling": "affine_grid channel_shuffle grid_sample interpolate pixel_shuffle pixel_unshuffle",
    "normalization": """
        batch_norm batch_norm_stats batch_norm_elemt batch_norm_gather_stats_with_counts batch_norm_update_stats
        batch_norm_backward_reduce batch_norm_backward_elemt group_norm instance_norm layer_norm normalize rms_norm
        _weight_norm native_layer_norm native_group_norm native_batch_norm native_layer_norm_backward
        native_group_norm_backward gelu_backward _softmax_backward_data _log_softmax_backward_data
    """,
    "losses": """
        binary_cross_entropy binary_cross_entropy_with_logits cosine_embedding_loss cross_entropy ctc_loss
        hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss
        multilabel_margin_loss nll_loss poisson_nll_loss smooth_l1_loss soft_margin_loss triplet_margin_loss
    """,
    "sequence": """
        embedding embedding_bag embedding_renorm_ gru gru_cell lstm lstm_cell rnn_relu rnn_relu_cell rnn_tanh
        rnn_tanh_cell pack_padded_sequence pad_packed_sequence scaled_dot_product_attention
    """,
    "dropout": "alpha_dropout* dropout* feature_alpha_dropout* feature_dropout* native_dropout rrelu*",
}

FAMILY_BY_OP = {word.rstrip("*"): family for family, words in _FAMILIES.items() for word in words.split()}
IN_PLACE = {word[:-1] for words in _FAMILIES.values() for word in words.split() if word.endswith("*")}
