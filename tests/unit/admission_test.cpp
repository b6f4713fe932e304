// Trees that no recording has, and that would let a trace's author choose what a replay loads or runs.

#include "replay/execute/admission.hpp"

#include <gtest/gtest.h>

#include "schema/api/api.hpp"
#include "schema/model/encoding.hpp"
#include "schema/model/error.hpp"
#include "schema/model/names.hpp"

namespace cutape {
namespace {

void admit(const NodeRef& call) {
  replay::Request request;
  request.call = call;
  replay::admit(request);
}

NodeRef finalizing(std::string_view type, std::string_view attribute, const Value& value) {
  return make_node("cudnnBackendFinalize",
                   {{"descriptor", Value::tree(make_node(type)->with(attribute, value))}});
}

Value an_address() {
  return Value::scalar("pointer", "AAAAAAAA", 8);
}

TEST(Admission, TakesAPlainTree) {
  EXPECT_NO_THROW(admit(finalizing(names::tensor, "CUDNN_ATTR_TENSOR_UNIQUE_ID", Value::integer(1))));
}

TEST(Admission, RefusesAPlanOrKernelCacheAsJson) {
  EXPECT_THROW(admit(finalizing(names::plan, names::plan_json, Value::text("{}"))), CannotRun);
  const std::string code =
      std::to_string(api::enumerator_value("cudnnBackendAttributeName_t", names::plan_json).value_or(0));
  EXPECT_THROW(admit(finalizing(names::plan, code, Value::integer(1))), CannotRun);
}

TEST(Admission, RefusesBytesWhereAnAddressBelongs) {
  EXPECT_THROW(admit(finalizing(names::pack, names::pack_workspace, an_address())), CannotRun);
  EXPECT_THROW(admit(make_node("cudnnBackendFinalize", {{"descriptor", an_address()}})), CannotRun);
  const NodeRef operation =
      make_node("cublasLtMatmulDesc_t")->with("CUBLASLT_MATMUL_DESC_BIAS_POINTER", an_address());
  EXPECT_THROW(admit(make_node("cublasLtMatmul", {{"computeDesc", Value::tree(operation)}})), CannotRun);
}

TEST(Admission, RefusesADescriptorOfAnotherKind) {
  EXPECT_THROW(admit(make_node("cudnnBackendFinalize",
                               {{"descriptor", Value::tree(make_node("cudnnTensorDescriptor_t"))}})),
               CannotRun);
}

TEST(Admission, RefusesAFileName) {
  EXPECT_THROW(admit(make_node("cublasLtLoggerOpenFile", {{"logFile", Value::text("planted")}})), CannotRun);
}

TEST(Decoding, RefusesAFewNodesThatSpellOutBillions) {
  NodeRef tree = make_node("leaf");
  for (int depth = 0; depth < 5; ++depth) {
    EXPECT_EQ(decode_tree(encode_tree(tree)) != nullptr, depth < 3);
    tree = Value::list(std::vector(100, Value::tree(tree))).node;
  }
}

}  // namespace
}  // namespace cutape
