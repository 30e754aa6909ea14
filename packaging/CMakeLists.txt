include(GNUInstallDirs)

set(man_page ${CMAKE_CURRENT_BINARY_DIR}/tailrace.1.gz)
set(completion ${CMAKE_CURRENT_BINARY_DIR}/tailrace.bash)
add_custom_command(OUTPUT ${man_page} ${completion} DEPENDS tailrace
                   COMMAND tailrace manual man > tailrace.1
                   COMMAND gzip -9 --no-name --force tailrace.1
                   COMMAND tailrace manual bash > ${completion})
add_custom_target(manual ALL DEPENDS ${man_page} ${completion})

set(root ${PROJECT_SOURCE_DIR})
install(TARGETS tailrace)
install(DIRECTORY ${root}/include/ TYPE INCLUDE COMPONENT headers)
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME tailrace)
install(DIRECTORY ${root}/docs/ ${root}/examples TYPE DOC)
install(FILES ${root}/CHANGELOG.md TYPE DOC)
install(FILES ${root}/systemd/tailrace.service ${root}/systemd/tailrace@.service DESTINATION lib/systemd/system)
install(FILES ${root}/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME tailrace.conf)
install(FILES ${root}/systemd/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME tailrace.conf)
# Only a system-wide installation has a configuration, and it never replaces one.
install(CODE "
  if(CMAKE_INSTALL_PREFIX MATCHES \"^/usr(/local)?$\" AND NOT EXISTS \"\$ENV{DESTDIR}/etc/tailrace/tailrace.toml\")
    file(INSTALL \"${root}/examples/tailrace.toml\" DESTINATION /etc/tailrace)
  endif()")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Tailrace maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "keeps warehouse tables equal to their sources")
set(CPACK_PACKAGE_DESCRIPTION "Captures changes from PostgreSQL, MySQL, MariaDB and SQLite, and loads them
exactly once into any of those, Kafka or JSON Lines files.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "systemd | systemd-standalone-sysusers, systemd | systemd-standalone-tmpfiles, tzdata")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
include(CPack)
