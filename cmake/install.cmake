# bin/, lib/ and share/ under one prefix. In a wheel, that is the environment's.

if(POLICY CMP0177)
  cmake_policy(SET CMP0177 NEW)
endif()

set(bin bin)
set(prefix .)
if(SKBUILD)
  set(bin "${SKBUILD_SCRIPTS_DIR}")
  set(prefix "${SKBUILD_DATA_DIR}")
endif()

# The command describes itself, so these cannot fall behind it.
set(share "${PROJECT_BINARY_DIR}/share")
add_custom_command(
  OUTPUT "${share}/man/man1/cutape.1" "${share}/bash-completion/completions/cutape" "${share}/zsh/site-functions/_cutape"
  COMMAND ${CMAKE_COMMAND} -E make_directory "${share}/man/man1" "${share}/bash-completion/completions" "${share}/zsh/site-functions"
  COMMAND cutape manual man > "${share}/man/man1/cutape.1"
  COMMAND cutape manual bash > "${share}/bash-completion/completions/cutape"
  COMMAND cutape manual zsh > "${share}/zsh/site-functions/_cutape"
  DEPENDS cutape
  VERBATIM)
add_custom_target(manual ALL DEPENDS "${share}/man/man1/cutape.1")

set(CUTAPE_NOTICES "${PROJECT_SOURCE_DIR}/NOTICES" CACHE FILEPATH "The third-party notices to install")
install(TARGETS cutape RUNTIME DESTINATION "${bin}")
install(TARGETS shim LIBRARY DESTINATION "${prefix}/lib")
install(DIRECTORY "${share}" DESTINATION "${prefix}")
install(FILES LICENSE "${CUTAPE_NOTICES}" DESTINATION "${prefix}/share/doc/cutape")

# conda-forge has no static SQLite, so its shared one comes along. An RPATH, unlike a RUNPATH, wins over an
# older copy on LD_LIBRARY_PATH. conda's compiler adds a path of its own, whose text patchelf erases
# only when it sets another.
if(CUTAPE_PORTABLE)
  find_program(CUTAPE_PATCHELF patchelf REQUIRED)
  cmake_path(GET CUTAPE_LIBRARY_sqlite3 PARENT_PATH folder)
  foreach(name libsqlite3.so.0 libz.so.1)
    file(REAL_PATH "${folder}/${name}" real)
    install(PROGRAMS "${real}" DESTINATION "${prefix}/lib/cutape" RENAME ${name})
  endforeach()
  install(CODE "
    set(CMAKE_EXECUTE_PROCESS_COMMAND_ERROR_IS_FATAL ANY)
    cmake_path(APPEND CMAKE_INSTALL_PREFIX \"${bin}/cutape\" OUTPUT_VARIABLE command)
    cmake_path(APPEND CMAKE_INSTALL_PREFIX \"${prefix}/lib/libcutape.so\" OUTPUT_VARIABLE shim)
    execute_process(COMMAND \"${CUTAPE_PATCHELF}\" --set-rpath / \"\${command}\" \"\${shim}\")
    execute_process(COMMAND \"${CUTAPE_PATCHELF}\" --remove-rpath \"\${command}\" \"\${shim}\")
    execute_process(COMMAND \"${CUTAPE_PATCHELF}\" --force-rpath --set-rpath \"\\$ORIGIN/../lib/cutape\" \"\${command}\")")
endif()
