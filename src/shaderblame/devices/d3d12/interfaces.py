"""The COM interfaces of Direct3D 12 and DXGI that we use. A test checks them against the headers."""

from typing import ClassVar

from shaderblame.devices.d3d12.com import Interface


class ID3D12Device(Interface):
    IID = "189819f1-1db6-4b57-be54-1821339b85f7"
    SLOTS: ClassVar[dict[str, int]] = {
        "CreateCommandQueue": 8,
        "CreateCommandAllocator": 9,
        "CreateComputePipelineState": 11,
        "CreateCommandList": 12,
        "CheckFeatureSupport": 13,
        "CreateDescriptorHeap": 14,
        "GetDescriptorHandleIncrementSize": 15,
        "CreateRootSignature": 16,
        "CreateConstantBufferView": 17,
        "CreateShaderResourceView": 18,
        "CreateUnorderedAccessView": 19,
        "CreateSampler": 22,
        "CreateCommittedResource": 27,
        "CreateFence": 36,
        "GetDeviceRemovedReason": 37,
    }


class ID3D12CommandQueue(Interface):
    IID = "0ec870a6-5d7e-4c22-8cfc-5baae07616ed"
    SLOTS: ClassVar[dict[str, int]] = {"ExecuteCommandLists": 10, "Signal": 14}


class ID3D12CommandAllocator(Interface):
    IID = "6102dee4-af59-4b09-b999-b44d73f09b24"
    SLOTS: ClassVar[dict[str, int]] = {"Reset": 8}


class ID3D12GraphicsCommandList(Interface):
    IID = "5b160d0f-ac1b-4185-8ba8-b3ae42a5a455"
    SLOTS: ClassVar[dict[str, int]] = {
        "Close": 9,
        "Reset": 10,
        "Dispatch": 14,
        "CopyBufferRegion": 15,
        "CopyTextureRegion": 16,
        "ResourceBarrier": 26,
        "SetDescriptorHeaps": 28,
        "SetComputeRootSignature": 29,
        "SetComputeRootDescriptorTable": 31,
        "SetComputeRoot32BitConstants": 35,
        "SetComputeRootConstantBufferView": 37,
        "SetComputeRootShaderResourceView": 39,
        "SetComputeRootUnorderedAccessView": 41,
    }


class ID3D12PipelineState(Interface):
    IID = "765a30f3-f624-4c6f-a828-ace948622445"


class ID3D12RootSignature(Interface):
    IID = "c54a6b66-72df-4ee8-8be5-a946a1429214"


class ID3D12DescriptorHeap(Interface):
    IID = "8efb471d-616c-4f49-90f7-127bb763fa51"
    SLOTS: ClassVar[dict[str, int]] = {
        "GetCPUDescriptorHandleForHeapStart": 9,
        "GetGPUDescriptorHandleForHeapStart": 10,
    }


class ID3D12Resource(Interface):
    IID = "696442be-a72e-4059-bc79-5b5c98040fad"
    SLOTS: ClassVar[dict[str, int]] = {"Map": 8, "Unmap": 9, "GetGPUVirtualAddress": 11}


class ID3D12Fence(Interface):
    IID = "0a753dcf-c4d8-4b91-adf6-be5a60d95a76"
    SLOTS: ClassVar[dict[str, int]] = {"SetEventOnCompletion": 9}


class ID3D10Blob(Interface):
    IID = "8ba5fb08-5195-40e2-ac58-0d989c3a0102"
    SLOTS: ClassVar[dict[str, int]] = {"GetBufferPointer": 3, "GetBufferSize": 4}


class IDXGIFactory4(Interface):
    IID = "1bc6ea02-ef36-464f-bf0c-21ca39e5168a"
    SLOTS: ClassVar[dict[str, int]] = {"EnumAdapters1": 12, "EnumWarpAdapter": 27}


class IDXGIAdapter1(Interface):
    IID = "29038f61-3839-4626-91fd-086879011a05"
    SLOTS: ClassVar[dict[str, int]] = {"CheckInterfaceSupport": 9, "GetDesc1": 10}


class IDXGIDevice(Interface):
    IID = "54ec77fa-1377-44e6-8c32-88fd5f44c84c"
