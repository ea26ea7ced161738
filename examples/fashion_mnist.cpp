// Trains a 784-128-128-10 network on Fashion-MNIST. Usage: fashion_mnist [--data DIR]
#include <glassine/glassine.h>

#include <cstdio>

namespace gs = glassine;
namespace nn = glassine::nn;
using gs::Tensor;
using std::make_shared;

constexpr int64_t kBatch = 64;
constexpr int kEpochs = 5;

void train(const std::filesystem::path& data) {
  const auto read = [&](const std::string& name) {
    return gs::dataset::read_idx(exists(data / name) ? data / name : data / (name + ".gz"));
  };
  const Tensor train_images = read("train-images-idx3-ubyte"), train_labels = read("train-labels-idx1-ubyte");
  const Tensor test_images = read("t10k-images-idx3-ubyte"), test_labels = read("t10k-labels-idx1-ubyte");

  gs::manual_seed(0);
  const nn::SequentialCell net{make_shared<nn::Flatten>(), make_shared<nn::Dense>(784, 128),
                               make_shared<nn::ReLU>(),    make_shared<nn::Dense>(128, 128),
                               make_shared<nn::ReLU>(),    make_shared<nn::Dense>(128, 10)};
  const nn::CrossEntropyLoss loss_fn;
  gs::optim::AdamW optimizer(net.trainable_params(), {.lr = 1e-3});

  // Fetching the batch, forward, backward and the update become one graph.
  const auto train_step = gs::jit(
      [&](const Tensor& rows) {
        const Tensor images = gather(train_images, rows, 0) / 255, labels = gather(train_labels, rows, 0);
        const auto result =
            gs::value_and_grad([&] { return loss_fn(net(images), labels); }, optimizer.parameters());
        optimizer(result.weight_grads);
        return result.values[0];
      },
      "train_step");

  const int64_t steps = train_images.dim(0) / kBatch;
  for (int epoch = 1; epoch <= kEpochs; ++epoch) {
    const Tensor order = gs::randperm(train_images.dim(0));
    gs::Progress progress("epoch " + std::to_string(epoch), steps);
    for (int64_t step = 0; step < steps; ++step) {
      const Tensor loss = train_step(slice(order, 0, step * kBatch, (step + 1) * kBatch));
      if (step % 100 == 0) progress.set_note("loss " + std::to_string(loss.item<float>()));
      progress.advance();
    }
    progress.finish();
    optimizer.set_learning_rate(optimizer.learning_rate() * 0.7);

    const gs::NoGrad no_grad;
    const Tensor accuracy = mean(equal(argmax(net(test_images / 255), 1), test_labels));
    std::printf("epoch %d: test accuracy %.2f%%\n", epoch, 100 * accuracy.item<double>());
  }
}

int main(int argc, char** argv) {
  if (argc != 1 && !(argc == 3 && std::string_view(argv[1]) == "--data")) {
    std::fprintf(stderr, "usage: fashion_mnist [--data DIR]\n");
    return 2;
  }
  try {
    train(argc == 3 ? argv[2] : "/usr/share/datasets/fashion-mnist");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\nThe data is Debian's dataset-fashion-mnist, or --data DIR.\n", error.what());
    return 1;
  }
}
