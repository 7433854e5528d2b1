"""Which ONNX operators can hold an integer sum. One that is not listed here is unchecked."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The result has the shape of the first input.
ELEMENTWISE = _names("""
    Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization BiasGelu BitwiseNot Cast CastLike Ceil
    Celu Clip Cos Cosh DequantizeLinear Dropout DynamicQuantizeLinear Elu Erf Exp FastGelu Floor
    Gelu GroupNormalization HardSigmoid HardSwish Hardmax Identity InstanceNormalization IsInf IsNaN
    LRN LayerNormalization LeakyRelu Log LogSoftmax LpNormalization Mish Neg Not PRelu
    QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QuantizeLinear QuickGelu Reciprocal Relu Round
    Selu Shrink Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu
""")

# These only move or select values, so quantization passes through them.
MOVERS = _names("Identity MaxPool Reshape Slice Squeeze Transpose Unsqueeze")

COMPARISONS = _names("Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual RegexFullMatch")
INDICES = _names("ArgMax ArgMin NonMaxSuppression NonZero SequenceLength Shape Size")

# These add no more than a few integers, or are defined on floating point only.
WITHOUT_SUM = (
    ELEMENTWISE
    | MOVERS
    | COMPARISONS
    | INDICES
    | _names("""
    Add AffineGrid And Attention Bernoulli BiasAdd BiasDropout BiasSoftmax BiasSplitGelu BitCast
    BitShift BitwiseAnd BitwiseOr BitwiseXor BlackmanWindow CenterCropPad Compress Concat
    ConcatFromSequence Constant ConstantOfShape DFT DeformConv DepthToSpace Det Div
    EmbedLayerNormalization Expand ExpandDims EyeLike Flatten FusedConv FusedGemm FusedMatMul GRU
    Gather GatherBlockQuantized GatherElements GatherND GemmFastGelu GlobalLpPool GlobalMaxPool
    GridSample GroupNorm GroupQueryAttention HammingWindow HannWindow If ImageDecoder LSTM Loop
    LpPool Max MaxRoiPool MaxUnpool Mean MeanVarianceNormalization MelWeightMatrix Min Mod Mul
    MultiHeadAttention Multinomial NegativeLogLikelihoodLoss NhwcConv NhwcFusedConv NhwcMaxPool
    OneHot Optional OptionalGetElement OptionalHasElement Or Pad Pow QEmbedLayerNormalization
    QLinearAdd QLinearConcat QLinearMul QLinearWhere RMSNormalization RNN RandomNormal
    RandomNormalLike RandomUniform RandomUniformLike Range ReduceMax ReduceMin ReduceProd Resize
    ReverseSequence RoiAlign RotaryEmbedding STFT Scan Scatter SequenceAt SequenceConstruct
    SequenceEmpty SequenceErase SequenceInsert SequenceMap SimplifiedLayerNormalization
    SkipGroupNorm SkipLayerNormalization SkipSimplifiedLayerNormalization SoftmaxCrossEntropyLoss
    SpaceToDepth Split SplitToSequence StringConcat StringNormalizer StringSplit Sub Sum
    TensorScatter TfIdfVectorizer Tile TopK TransposeMatMul Trilu Unique Upsample Where Xor
    """)
)

# These add up their input in its own type, so they are unchecked when that is an integer.
OTHER_SUMS = _names("""
    Col2Im CumSum Einsum ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean ReduceSum
    ReduceSumSquare
""")
SCATTERS = _names("ScatterElements ScatterND")  # sums if their reduction is "add"

FLOAT_DOMAINS = ("ai.onnx.ml", "com.microsoft.nchwc")
