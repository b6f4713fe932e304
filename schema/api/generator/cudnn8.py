"""The functions of cuDNN 8 that the cuDNN 9 headers no longer declare.

In these lists `x<` is an input tensor with its descriptor, `y>` an output, `x[]<` has one descriptor
per time step, and `x~<` an RNN data descriptor.
"""

import re

from headers import Prototype, parse_parameter

HANDLE = "cudnnHandle_t handle"
RNN = "cudnnRNNDescriptor_t rnnDesc"
ALGO = "cudnnAlgorithmDescriptor_t algoDesc"
STEPS = f"{HANDLE}, {RNN}, int seqLength"
STEP_DESCRIPTORS = "const cudnnTensorDescriptor_t* xDesc"
WEIGHTS = "cudnnFilterDescriptor_t wDesc, const void* w"
D_WEIGHTS = "cudnnFilterDescriptor_t dwDesc, void* dw"
WORK = "void* workSpace, size_t workSpaceSizeInBytes"
RESERVE = "void* reserveSpace, size_t reserveSpaceSizeInBytes"
FIND = "float findIntensity, int requestedAlgoCount, int* returnedAlgoCount, opaque perfResults"
FORWARD = f"{STEPS}, x[]<, hx<, cx<, {WEIGHTS}, y[]>, hy>, cy>"
FORWARD_EX = (
    f"{HANDLE}, {RNN}, x~<, hx<, cx<, {WEIGHTS}, y~>, hy>, cy>, keys~<, cAttn~>, iAttn~>, queries~>, {WORK}"
)
BACKWARD = f"{STEPS}, y[]<, dy[]<, dhy<, dcy<, {WEIGHTS}, hx<, cx<, dx[]>, dhx>, dcx>"
LAYER = f"{HANDLE}, {RNN}, int pseudoLayer, cudnnTensorDescriptor_t xDesc, {WEIGHTS}, int linLayerID"
SIZE = "size_t* sizeInBytes"

# Each has a getter with the same list, the values turned into pointers.
SETTERS = {
    "cudnnSetRNNDescriptor_v6": f"{HANDLE}, {RNN}, int hiddenSize, int numLayers, "
    "cudnnDropoutDescriptor_t dropoutDesc, cudnnRNNInputMode_t inputMode, cudnnDirectionMode_t direction, "
    "cudnnRNNMode_t cellMode, cudnnRNNAlgo_t algo, cudnnDataType_t mathPrec",
    "cudnnSetRNNMatrixMathType": f"{RNN}, cudnnMathType_t mType",
    "cudnnSetRNNBiasMode": f"{RNN}, cudnnRNNBiasMode_t biasMode",
    "cudnnRNNSetClip": f"{HANDLE}, {RNN}, cudnnRNNClipMode_t clipMode, cudnnNanPropagation_t clipNanOpt, "
    "double lclip, double rclip",
    "cudnnSetRNNProjectionLayers": f"{HANDLE}, {RNN}, int recProjSize, int outProjSize",
    "cudnnSetRNNPaddingMode": f"{RNN}, unsigned paddingMode",
    "cudnnSetAlgorithmDescriptor": f"{ALGO}, int algorithm",
}

OTHERS = {
    "cudnnCreateAlgorithmDescriptor": "cudnnAlgorithmDescriptor_t* algoDesc",
    "cudnnCopyAlgorithmDescriptor": "cudnnAlgorithmDescriptor_t src, cudnnAlgorithmDescriptor_t dest",
    "cudnnDestroyAlgorithmDescriptor": ALGO,
    "cudnnCreateAlgorithmPerformance": "opaque algoPerf, int numberToCreate",
    "cudnnSetAlgorithmPerformance": f"opaque algoPerf, {ALGO}, int status, float time, size_t memory",
    "cudnnGetAlgorithmPerformance": "opaque algoPerf, opaque algoDesc, int* status, float* time, "
    "size_t* memory",
    "cudnnDestroyAlgorithmPerformance": "opaque algoPerf, int numberToDestroy",
    "cudnnGetAlgorithmSpaceSize": f"{HANDLE}, {ALGO}, size_t* algoSpaceSizeInBytes",
    "cudnnSaveAlgorithm": f"{HANDLE}, {ALGO}, opaque algoSpace, size_t algoSpaceSizeInBytes",
    "cudnnRestoreAlgorithm": f"{HANDLE}, opaque algoSpace, size_t algoSpaceSizeInBytes, {ALGO}",
    "cudnnCreatePersistentRNNPlan": f"{RNN}, int minibatch, cudnnDataType_t dataType, opaque plan",
    "cudnnDestroyPersistentRNNPlan": "opaque plan",
    "cudnnSetPersistentRNNPlan": f"{RNN}, opaque plan",
    "cudnnSetRNNAlgorithmDescriptor": f"{HANDLE}, {RNN}, {ALGO}",
    "cudnnGetRNNWorkspaceSize": f"{STEPS}, {STEP_DESCRIPTORS}, {SIZE}",
    "cudnnGetRNNTrainingReserveSize": f"{STEPS}, {STEP_DESCRIPTORS}, {SIZE}",
    "cudnnGetRNNParamsSize": f"{HANDLE}, {RNN}, cudnnTensorDescriptor_t xDesc, {SIZE}, "
    "cudnnDataType_t dataType",
    "cudnnGetRNNLinLayerMatrixParams": f"{LAYER}, cudnnFilterDescriptor_t linLayerMatDesc, "
    "void** linLayerMat",
    "cudnnGetRNNLinLayerBiasParams": f"{LAYER}, cudnnFilterDescriptor_t linLayerBiasDesc, "
    "void** linLayerBias",
    "cudnnRNNForwardInference": f"{FORWARD}, {WORK}",
    "cudnnRNNForwardTraining": f"{FORWARD}, {WORK}, {RESERVE}",
    "cudnnRNNBackwardData": f"{BACKWARD}, {WORK}, {RESERVE}",
    "cudnnRNNBackwardWeights": f"{STEPS}, x[]<, hx<, y[]<, {WORK}, {D_WEIGHTS}, {RESERVE}",
    "cudnnRNNForwardInferenceEx": FORWARD_EX,
    "cudnnRNNForwardTrainingEx": f"{FORWARD_EX}, {RESERVE}",
    "cudnnRNNBackwardDataEx": f"{HANDLE}, {RNN}, y~<, dy~<, dc~<, dhy<, dcy<, {WEIGHTS}, hx<, cx<, dx~>, "
    f"dhx>, dcx>, dk~>, {WORK}, {RESERVE}",
    "cudnnRNNBackwardWeightsEx": f"{HANDLE}, {RNN}, x~<, hx<, y~<, {WORK}, {D_WEIGHTS}, {RESERVE}",
    "cudnnFindRNNForwardInferenceAlgorithmEx": f"{FORWARD}, {FIND}, {WORK}",
    "cudnnFindRNNForwardTrainingAlgorithmEx": f"{FORWARD}, {FIND}, {WORK}, {RESERVE}",
    "cudnnFindRNNBackwardDataAlgorithmEx": f"{BACKWARD}, {FIND}, {WORK}, {RESERVE}",
    "cudnnFindRNNBackwardWeightsAlgorithmEx": f"{STEPS}, x[]<, hx<, y[]<, {FIND}, {WORK}, {D_WEIGHTS}, "
    f"{RESERVE}",
    **{
        f"cudnnGetRNN{kind}AlgorithmMaxCount": f"{HANDLE}, {RNN}, int* count"
        for kind in ("ForwardInference", "ForwardTraining", "BackwardData", "BackwardWeights")
    },
    **{f"cudnn{part}{use}VersionCheck": "" for part in ("Ops", "Cnn", "Adv") for use in ("Infer", "Train")},
}


def expand(entry: str) -> list[str]:
    tensor = re.fullmatch(r"(\w+)(\[\]|~|)([<>])", entry)
    if not tensor:
        return [entry]
    name, form, direction = tensor.groups()
    descriptor = {"": "cudnnTensorDescriptor_t", "[]": "const cudnnTensorDescriptor_t*"}.get(
        form, "cudnnRNNDataDescriptor_t"
    )
    return [f"{descriptor} {name}Desc", f"{'const ' if direction == '<' else ''}void* {name}"]


def as_getter(listed: str) -> str:
    entries = listed.split(", ")
    return ", ".join(entry if entry in (HANDLE, RNN, ALGO) else entry.replace(" ", "* ") for entry in entries)


def prototypes() -> list[Prototype]:
    getters = {name.replace("Set", "Get"): as_getter(listed) for name, listed in SETTERS.items()}
    return [
        Prototype(
            name,
            "cudnnStatus_t",
            tuple(parse_parameter(part) for entry in listed.split(", ") if entry for part in expand(entry)),
            "cudnn8",
        )
        for name, listed in {**SETTERS, **getters, **OTHERS}.items()
    ]
