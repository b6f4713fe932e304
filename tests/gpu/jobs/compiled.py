"""torch.compile with CUDA graphs, fed by a data loader whose workers are forked after CUDA has started."""

import torch

if __name__ == "__main__":
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 14 * 14, 10)).cuda()
    compiled = torch.compile(model, mode="reduce-overhead")
    with torch.no_grad():
        model(torch.zeros(4, 3, 16, 16, device="cuda"))
        loader = torch.utils.data.DataLoader(torch.randn(16, 3, 16, 16), batch_size=4, num_workers=2)
        print([compiled(batch.cuda()).sum().item() for batch in loader])
