# Stands in for MsQuic's submodules/CMakeLists.txt: build.sh has compiled libssl already.
set(quictls ${CMAKE_CURRENT_SOURCE_DIR}/quictls)

add_library(OpenSSLQuic INTERFACE)
add_library(OpenSSLQuic::OpenSSLQuic ALIAS OpenSSLQuic)
target_include_directories(OpenSSLQuic INTERFACE $<BUILD_INTERFACE:${quictls}/include>)
target_link_libraries(OpenSSLQuic INTERFACE
  $<BUILD_INTERFACE:${quictls}/libssl.a> ${OPENSSL_CRYPTO_LIBRARY})
target_link_options(OpenSSLQuic INTERFACE -Wl,--no-undefined)
